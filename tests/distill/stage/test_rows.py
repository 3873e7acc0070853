import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.logs import act, commands, edit, fail, ok, outputs, read, record, submit, trained_turns
from support.repos import cli

from harnessforge.api.distill import distill
from harnessforge.errors import InputError
from harnessforge.records.cards import read_analyses
from harnessforge.records.conversation import conversation
from harnessforge.records.datasets import read_dpo, read_manifest, read_sft
from harnessforge.records.episode import ForkPoint
from harnessforge.records.forge import Forge
from harnessforge.records.reviews import write_review
from harnessforge.records.steps import Shrink
from harnessforge.records.trajectory import find_trajectory

SOLVE = [read("shop/core.py"), edit(), ok(), submit()]
LOOP = [edit(code="a"), fail(), edit(code="b"), fail(), read("shop/core.py"), edit(code="c")]


def test_a_row_is_what_the_model_saw_and_trains_only_its_replies(forge):
    both = [read("a.py", text="Two files.", reasoning="Which?"), read("b.py", hint=(1, "Mind the cents."))]
    trajectory = record(forge, "shop/M1/a", both, edit(), submit())
    distill(forge)
    [row] = read_sft(forge)
    seen = [message.as_openai() for message in conversation(trajectory.info.seat, trajectory.steps())]
    assert [{key: m[key] for key in m if key != "weight"} for m in row.messages] == seen[:-1]
    assert row.trained == [message["role"] == "assistant" for message in row.messages]
    assert [m["role"] for m in row.messages if "Mind the cents." in m["content"]] == ["tool"]
    assert (row.messages[2]["content"], row.messages[2]["reasoning_content"]) == ("Two files.", "Which?")
    assert commands(row.messages[2:3]) == ["cat a.py", "cat b.py"]
    assert (row.hint_level, row.unaided) == (1, False)


@pytest.mark.parametrize(
    ("protocol", "text", "trained"),
    [
        ("text", "Look.\n<bash>\nls\n</bash>\n", True),
        ("text", "```\n<bash>ls</bash>\n```", True),
        ("text", "<think>\n<bash>pwd</bash>\nNo.\n</think>\n<bash>ls</bash>", True),
        ("text", "<bash>ls</bash>\nAll tests pass.\n<submit/>", False),
        ("text", "<bash>ls</bash>\nThis lists the fi", False),
        ("text", "<hf:verifier>\nAccepted.\n</hf:verifier>\n<bash>ls</bash>", False),
        ("tools", '<hf:mentor level="1">\nLook around.\n</hf:mentor>', False),
        ("tools", "The <hf:mentor> block says to look around.", True),
    ],
)
def test_a_reply_that_speaks_for_the_harness_or_runs_past_its_call_is_not_trained(forge, protocol, text, trained):
    record(forge, "shop/M1/a", act("ls", text=text), submit(text="<submit></submit>"), seat={"protocol": protocol})
    distill(forge)
    [row] = read_sft(forge)
    assert trained_turns(row) == [1] * trained + [2]


def test_malformed_turns_failed_submissions_and_the_repeats_of_a_loop_are_not_trained(forge):
    record(forge, "shop/M1/a", act("", malformed=True), *LOOP, fail(), edit(code="d"), ok(), submit("No."), submit())
    distill(forge)
    [row], [segment] = read_sft(forge), read_sft(forge, "segments")
    assert trained_turns(row) == [2, 3, 6, 9, 10, 12]
    assert trained_turns(segment) == [2, 3, 6, 9, 10]
    assert segment.unaided
    assert [(phase.name, phase.start, phase.end) for phase in row.phases][:3] == [
        ("explore", 1, 1),
        ("code", 2, 3),
        ("debug", 4, 10),
    ]


@pytest.mark.parametrize(
    ("tried", "next_edit", "dead_ends"), [("a = 1", "b = 2", 1), ("a = 1", "a = 1", 0), ("print(a)", "b = 2", 0)]
)
def test_with_no_snapshots_a_dead_end_is_read_from_the_commands(forge, tried, next_edit, dead_ends):
    undo = act("git checkout shop/core.py", touched=["shop/core.py"])
    record(forge, "shop/M1/a", edit(code=tried), fail(), read("a.py"), undo, edit(code=next_edit), submit())
    assert distill(forge).dead_ends.kept == dead_ends


def test_a_forks_copied_prefix_is_context_only(forge):
    record(forge, "shop/M1/a.t2", *SOLVE, parent=ForkPoint(episode="shop/M1/a", turn=2, reason="stuck"))
    distill(forge)
    assert [trained_turns(row) for row in read_sft(forge)] == [[3, 4]]


def test_a_shrunk_history_gives_a_row_for_each_context(forge):
    shrunk = edit(shrink=Shrink(hide_output_before=3))
    record(forge, "shop/M1/a", read("a.py", "LONG OUTPUT"), read("b.py"), shrunk, submit())
    distill(forge)
    first, second = read_sft(forge)
    assert (trained_turns(first), trained_turns(second)) == ([1, 2], [3, 4])
    assert ["LONG OUTPUT" in json.dumps(row.messages) for row in (first, second)] == [True, False]


@pytest.mark.parametrize(
    ("kind", "turns", "fields"),
    [
        ("reference", SOLVE, {"seat": {"origin": "reference"}}),
        ("scripted", SOLVE, {"seat": {"origin": "scripted"}}),
        ("replayed", SOLVE, {"seat": {"origin": "replayed"}}),
        ("tool_calls", SOLVE, {"seat": {"fidelity": "tool_calls"}}),
        ("tampered", [submit("Undo that.", tampered=True), *SOLVE], {}),
        ("answer_hints", [read("a.py", hint=(4, "The code.")), *SOLVE], {}),
    ],
)
def test_special_episodes_stay_out_until_asked_for_and_then_say_what_they_are(forge, kind, turns, fields):
    record(forge, "shop/M1/a", *turns, **fields)
    assert distill(forge).episodes.dropped == {kind: 1}
    assert not list(read_sft(forge))
    distill(forge.configured(distill={"include": [kind]}))
    assert [row.included_as for row in read_sft(forge)] == [[kind]]


def test_only_an_accepted_submission_is_a_success(forge):
    for number, status in enumerate(["stuck", "error", "already_solved", None]):
        record(forge, f"shop/M{number}/a", *SOLVE, status=status)
    record(forge, "shop/M5/a", *SOLVE[:-1])
    record(forge, "other/unlabelled/a", *SOLVE, status="unknown", seat={"origin": "imported"})
    record(forge, "other/empty/a", seat={"origin": "imported"})
    manifest = distill(forge)
    reasons = ["stuck", "error", "already_solved", "unfinished", "no_submission", "unknown_outcome", "nothing_to_train"]
    assert manifest.episodes.dropped == dict.fromkeys(reasons, 1)
    assert not list(read_sft(forge))
    assert len(list(read_analyses(forge))) == 7


def test_a_segment_from_before_the_answer_hint_is_kept(forge):
    record(forge, "shop/M1/a", *LOOP, fail(), edit(code="d"), ok(hint=(4, "The code.")), edit(code="e"), submit())
    manifest = distill(forge)
    assert (manifest.sft.kept, manifest.segments.kept) == (0, 1)
    assert "The code." not in json.dumps(next(read_sft(forge, "segments")).messages)


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({"runs": ["second"]}, ["shop/M2/a"]),
        ({"models": ["a"]}, ["shop/M1/a"]),
        ({"max_hint_level": 1}, ["shop/M1/a"]),
        ({"grades": ["medium"]}, ["shop/M2/a"]),
        ({"grades": ["high"], "high_turns": 5}, ["shop/M2/a"]),
    ],
)
def test_filters(forge, settings, kept):
    record(forge, "shop/M1/a", *SOLVE)
    record(forge, "shop/M2/a", read("a.py", hint=(2, "There.")), *SOLVE, label="second", model="openai/b")
    distill(forge.configured(distill=settings))
    assert [row.episode for row in read_sft(forge)] == kept


def test_a_filter_that_names_nothing_is_refused_and_leaves_the_datasets(forge):
    record(forge, "shop/M1/a", *SOLVE)
    distill(forge)
    before = outputs(forge)
    with pytest.raises(InputError, match=r"No episode has the run 'rnu'\. There are: run"):
        distill(forge.configured(distill={"runs": ["rnu"]}))
    assert outputs(forge) == before


def test_duplicates_and_rejected_episodes_are_dropped(forge):
    record(forge, "shop/M1/a", *SOLVE)
    record(forge, "shop/M1/b", read("shop/core.py", "other output"), *SOLVE[1:])
    write_review(forge, record(forge, "shop/M2/a", *SOLVE), keep=False)
    assert distill(forge).episodes.dropped == {"duplicate": 1, "review": 1}


def test_no_secret_reaches_any_file(forge):
    key = "sk-" + "q7Zr2LmX9vB4tK8nW3yD6hJ1"
    leak = fail(f"ValueError: bad key {key}")
    loop = [edit(code="a"), leak, edit(code="b"), leak, edit(code="c"), leak]
    record(forge, "shop/M1/a", act(f'echo "{key}"', key, text=f"Use {key}."), *loop, edit(code="d"), ok(), submit())
    record(forge, "shop/M1/b", act("env", f"OPENAI_API_KEY={key}"), *loop, status="stuck")
    manifest = distill(forge)
    assert (manifest.sft.kept, manifest.segments.kept) == (1, 1)
    assert manifest.secrets_removed
    assert not [name for name, data in outputs(forge).items() if key.encode() in data]
    assert commands(next(read_sft(forge)).messages)[0] == 'echo "[REDACTED]"'


def test_a_reply_that_lost_a_secret_is_neither_trained_nor_chosen(forge):
    key = "sk-" + "q7Zr2LmX9vB4tK8nW3yD6hJ1"
    for milestone, first in {"M1": edit(code=f"KEY = {key}"), "M2": read(".env", key)}.items():
        record(forge, f"shop/{milestone}/a", first, edit(), submit())
        record(forge, f"shop/{milestone}/b", edit(code="wrong"), status="stuck")
    assert distill(forge).dpo.dropped == {"secret": 1}
    assert [trained_turns(row) for row in read_sft(forge)] == [[2, 3], [1, 2, 3]]
    assert [pair.episode for pair in read_dpo(forge)] == ["shop/M2/a"]
    assert key.encode() not in b"".join(outputs(forge).values())


@pytest.mark.parametrize(
    ("turns", "untrained"),
    [
        ([read("a.py")] * 5, [3, 4, 5]),
        ([step for n in range(4) for step in (act("pytest", f"4 passed in {10**n}s"), read("a.py"))], [5, 6, 7, 8]),
        ([step for n in range(4) for step in (edit(code=f"x = {n}"), ok(), read("a.py"))], []),
        ([act("sleep 5; tail log", "running")] * 4, []),
        ([act("tail log", "." * n) for n in range(4)], []),
    ],
    ids=["reading", "passing tests", "with edits between", "waiting", "a growing log"],
)
def test_a_loop_that_holds_no_failure_is_not_trained_either(forge, turns, untrained):
    record(forge, "shop/M1/a", *turns, submit())
    distill(forge)
    [row] = read_sft(forge)
    assert sorted({*range(1, len(turns) + 2)} - {*trained_turns(row)}) == untrained


def test_two_repositories_with_an_m1_distil_to_the_same_bytes_anywhere(forge, tmp_path):
    for repo in ("shop", "bank"):
        record(forge, f"{repo}/M1/a", read("说明.py", "<script>中文\u2028"), *SOLVE)
        record(forge, f"{repo}/M1/b", *LOOP, status="stuck")
    distill(forge)
    first = outputs(forge)
    distill(forge)
    copy = Forge(shutil.copytree(forge.root, tmp_path / "copy"))
    distill(copy)
    assert outputs(forge) == first == outputs(copy)
    rows = [*read_sft(forge), *read_dpo(forge)]
    assert len({row.id for row in rows}) == 4
    assert [find_trajectory(forge, row.episode).info.repo for row in rows] == ["bank", "shop"] * 2


def test_a_changed_or_removed_episode_is_not_served_from_the_cache(forge):
    record(forge, "shop/M1/a", *SOLVE)
    gone = record(forge, "shop/M2/a", *SOLVE)
    distill(forge)
    record(forge, "shop/M1/a", edit(code="y = 2"), submit())
    shutil.rmtree(gone.folder)
    distill(forge)
    assert [commands(row.messages) for row in read_sft(forge)] == [["echo 'y = 2' >> shop/core.py", "submit"]]


def test_a_dataset_is_written_again_only_if_its_rows_or_its_file_changed(forge):
    record(forge, "shop/M1/a", *SOLVE)
    distill(forge)
    path = forge.datasets_dir / "sft.jsonl"
    first, written = path.read_bytes(), path.stat().st_ctime_ns
    record(forge, "shop/M2/a", edit(), status="stuck")
    distill(forge)
    assert path.stat().st_ctime_ns == written
    path.write_bytes(first.upper())
    distill(forge)
    assert path.read_bytes() == first


def test_a_damaged_episode_is_named_and_stops_no_other(forge):
    record(forge, "shop/M1/a", *SOLVE)
    record(forge, "shop/M2/a", *SOLVE).steps_path.write_text("{oops\n")
    manifest = distill(forge)
    assert (manifest.episodes.kept, manifest.episodes.dropped) == (1, {"unreadable": 1})
    assert any(warning.startswith("shop/M2/a is left out: trajectory.jsonl, line 1") for warning in manifest.warnings)


def test_held_out_repositories_have_files_of_their_own(forge):
    for repo in ("a", "b", "c", "d", "django"):
        record(forge, f"{repo}/M1/a", *SOLVE)
    manifest = distill(forge)
    held = [row.repo for row in read_sft(forge, split="held_out")]
    assert held == manifest.held_out and len(held) == 1
    assert held[0] not in [row.repo for row in read_sft(forge)]
    assert any("SWE-bench also uses django" in warning for warning in manifest.warnings)
    distill(forge.configured(distill={"held_out": 0}))
    assert not list(read_sft(forge, split="held_out"))


def test_ablation_arms_match_in_tokens(forge):
    for number in range(60):
        kind = [{"seat": {"origin": "imported"}}, {"mentor": "off"}, {}, {}][number % 4]
        record(forge, f"shop/M{number}/a", read("a.py", "x" * 40 * number), *SOLVE, **kind)
    sets = {ablation.name: ablation for ablation in distill(forge).ablations}
    assert "--no-bundle" in sets.pop("long_vs_single").missing
    assert [len(ablation.arms) for ablation in sets.values()] == [2, 2, 3]
    origins = {}
    for ablation in sets.values():
        for arm in ablation.arms:
            rows = [json.loads(line) for line in (forge.root / arm.file).read_text().splitlines()]
            assert sum(row["tokens"] for row in rows) == arm.tokens == pytest.approx(ablation.arms[0].tokens, rel=0.1)
            origins[arm.name] = {row["origin"] for row in rows}
    assert [origins[arm] for arm in ("ours", "imported", "mixed")] == [{"model"}, {"imported"}, {"model", "imported"}]
    distill(forge.configured(distill={"ablations": False}))
    assert not list(forge.datasets_dir.glob("ablations/*"))


TURNS = [*LOOP, ok(), fail(hint=(1, "Try `rounding`.")), edit(code="rounding"), submit("No."), act("", malformed=True)]
EPISODES = st.tuples(st.lists(st.sampled_from(TURNS), max_size=14), st.sampled_from(["success", "stuck", "error"]))


@given(st.lists(EPISODES, min_size=1, max_size=4))
def test_the_manifest_adds_up_and_every_row_is_sound(tmp_path_factory, episodes):
    forge = Forge(tmp_path_factory.mktemp("forge"))
    for number, (turns, status) in enumerate(episodes):
        record(forge, f"shop/M1/e{number}", *turns, submit(), status=status, model=f"openai/{number % 2}")
    manifest = distill(forge)
    assert manifest == read_manifest(forge) and manifest.episodes.found == len(episodes)
    for name in ("episodes", "sft", "segments", "dead_ends", "dpo"):
        tally = getattr(manifest, name)
        assert tally.found == tally.kept + tally.held_out + sum(tally.dropped.values())
        assert name == "episodes" or tally.kept == (forge.datasets_dir / f"{name}.jsonl").read_bytes().count(b"\n")
    for row in [*read_sft(forge), *read_sft(forge, "segments")]:
        assert row.trained[-1] and len(row.turns) == len(row.messages)
    for pair in read_dpo(forge):
        assert {side[end]["role"] for side in (pair.chosen, pair.rejected) for end in (0, -1)} == {"assistant"}
        assert commands(pair.chosen) != commands(pair.rejected)
        assert "<hf:" not in json.dumps([pair.chosen, pair.rejected])


def test_the_command_prints_the_counts_and_refuses_bad_input(forge):
    empty = cli("distill", "--dir", forge.root)
    assert (empty.returncode, "has no episodes" in empty.stderr, forge.root.exists()) == (2, True, False)
    record(forge, "shop/M1/a", *SOLVE, seat={"origin": "scripted"})
    done = cli("distill", "--dir", forge.root, "--include", "scripted", "--grade", "low")
    assert "SFT rows:       1 of 1 kept" in done.stdout
    assert "not a model's live work" in done.stderr
