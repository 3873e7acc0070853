import re
import shutil
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from support.archive import Archive
from support.logs import record, submit
from support.repos import cli

from harnessforge.api.distill import distill
from harnessforge.api.report import report, review
from harnessforge.errors import InputError
from harnessforge.records.datasets import read_manifest
from harnessforge.records.episode import Carried, ForkPoint
from harnessforge.records.forge import Forge
from harnessforge.records.store import Store

KEY = "ghp_" + "a1B2c3D4" * 4
MARKUP = "\"'></pre></title><script>alert(1)</script><img src=x onerror=alert(1)> ![a](http://localhost/a) | $(x) 中文"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.parts = [], []
        self.feed(path.read_text())
        self.text = " ".join(" ".join(self.parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.parts.append(data)


def text_of(archive, page="index.html"):
    return Page(report(archive.forge).parent / page).text


def versions(folder):
    return {str(path.relative_to(folder)): path.stat().st_mtime_ns for path in folder.glob("*/**/*.html")}


def rendered(archive):
    """The episode, plan and pair pages that a report writes."""
    before = versions(archive.forge.report_dir)
    return {page for page, time in versions(report(archive.forge).parent).items() if before.get(page) != time}


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "forge").plan("cache", 4)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """A distilled forge with markup and a secret in every text."""
    archive = Archive(tmp_path_factory.mktemp("full"), extra=f" {MARKUP} {KEY}").fill("cache")
    # A side that wrote a secret is never chosen.
    log = archive.forge.trajectories_dir / "cache/M1/run-1.t8hinted/trajectory.jsonl"
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(lines[:8]) + b"".join(lines[8:]).replace(KEY.encode(), b""))
    distill(archive.forge.configured(distill={"grading_seconds": 0}))
    review(archive.forge, "cache/M2/run-1", keep=True, note=archive.extra)
    report(archive.forge)
    return archive


def test_markup_in_any_recorded_text_stays_text(full):
    folder = full.forge.report_dir
    for path in folder.rglob("*.html"):
        page = Page(path)
        assert [tag for tag, _ in page.tags if tag in ("script", "img")] == ["script", "img"], path
        assert not [name for _, attributes in page.tags for name in attributes if name.startswith("on")], path
    shown_in = ["index.html", "episodes.html", "plans/cache.html", "episodes/cache/M1/run-2.html"]
    for path in [*(folder / name for name in shown_in), next(folder.glob("pairs/*.html"))]:
        assert MARKUP in Page(path).text, path


def test_markup_stays_text_in_the_markdown_summary(archive):
    archive.episode("cache/M1/run-1", label=MARKUP + "\n# heading")
    summary = report(archive.forge).with_name("summary.md")
    summary.with_suffix(".html").write_text(MarkdownIt("js-default", {"html": True}).render(summary.read_text()))
    page = Page(summary.with_suffix(".html"))
    assert f"{MARKUP} # heading" in page.parts
    assert not {"script", "img", "a"} & {tag for tag, _ in page.tags}


def test_no_file_of_the_report_holds_a_secret_or_a_path_of_this_machine(full):
    for path in filter(lambda path: path.is_file(), full.forge.report_dir.rglob("*")):
        assert "a1B2c3D4" not in path.read_text(), path
        assert str(full.forge.root) not in path.read_text(), path


def test_every_link_leads_to_a_file_and_a_place_within_the_report(full):
    folder = full.forge.report_dir.resolve()
    pages = {path: Page(path) for path in folder.rglob("*.html")}
    for path, page in pages.items():
        for address in (urlsplit(found[key]) for _, found in page.tags for key in ("href", "src") if key in found):
            target = (path.parent / unquote(address.path)).resolve() if address.path else path
            assert not address.scheme and target.is_relative_to(folder) and target.exists(), (path, address)
            if address.fragment:
                assert address.fragment in {found.get("id") for _, found in pages[target].tags}, (path, address)


def test_the_overview_and_its_summary_quote_the_manifest(full):
    manifest, folder = read_manifest(full.forge), full.forge.report_dir
    overview, summary = Page(folder / "index.html").text, (folder / "summary.md").read_text()
    assert f"Useful tasks {manifest.useful_tasks} of" in overview
    assert f"| Useful tasks | {manifest.useful_tasks} |" in summary
    assert "0% → 100% 1 fork point +100 pts" in overview
    assert "+100 pts for openai/run (0% to 100%, 1 fork point)" in summary
    assert len(manifest.go_no_go) == 4
    assert all(criterion.text in overview for criterion in manifest.go_no_go)
    assert "not yet distilled" not in overview
    assert len(list(folder.glob("pairs/*.html"))) == manifest.dpo.kept + manifest.dpo.held_out > 0


def test_an_episode_page_shows_each_turns_own_diff_and_both_final_diffs(archive):
    archive.episode("cache/M1/run-1", turns=12, hints={8: 2})
    text = text_of(archive, "episodes/cache/M1/run-1.html")
    turn_5 = text[text.rindex("Turn 5 ") : text.rindex("Turn 6 ")]
    assert "python fix.py 5" in turn_5
    assert "- return cache.pop(3) # run + return cache.pop(5)" in turn_5
    assert "L2 hint from docs · same failure Look at how entries are removed." in text
    assert "Stuck, turns 2\N{EN DASH}11: KeyError: 'expired'" in text
    assert re.search(r"Final diff .*The Dev: .*\+ return cache.pop\(9\).*Upstream: .*\+def feature_1", text)


def test_only_pages_whose_records_changed_are_rendered_again(archive):
    archive.episode("cache/M1/run-1")
    archive.episode("cache/M2/run-1", None, turns=2)
    gone = archive.episode("cache/M3/run-1")
    assert len(rendered(archive)) == 4
    assert rendered(archive) == set()

    archive.episode("cache/M2/run-1", None, turns=3)
    archive.episode("cache/M1/fork-1", parent=ForkPoint(episode="cache/M1/run-1", turn=2, reason="stuck"))
    shutil.rmtree(gone.folder)
    assert rendered(archive) == {f"episodes/cache/{name}.html" for name in ("M2/run-1", "M1/fork-1", "M1/run-1")}
    assert not (archive.forge.report_dir / "episodes/cache/M3/run-1.html").exists()

    review(archive.forge, "M1/fork-1", keep=False)
    (archive.forge.report_dir / "episodes/cache/M2/run-1.html").unlink()
    archive.forge.hints_dir("cache", "M1").mkdir(parents=True)
    (archive.forge.hints_dir("cache", "M1") / "L2-mine.md").write_text("Look here.")
    assert rendered(archive) == {"episodes/cache/M1/fork-1.html", "episodes/cache/M2/run-1.html", "plans/cache.html"}


def test_an_updated_report_equals_one_made_from_nothing(full, tmp_path):
    forge = Forge(shutil.copytree(full.forge.root, tmp_path / "copy"))
    shutil.rmtree(forge.trajectories_dir / "cache/M1/run-2")
    distill(forge.configured(distill={"grading_seconds": 0}))

    def pages():
        folder = report(forge).parent
        return {page: (folder / page).read_text() for page in [*versions(folder), "episodes.html", "pairs.html"]}

    updated = pages()
    shutil.rmtree(forge.report_dir)
    assert updated == pages()


def test_a_dropped_episode_is_flagged_until_distill_takes_it_out_of_the_datasets(archive):
    forge = archive.forge.configured(distill={"grading_seconds": 0})
    archive.episode("cache/M1/run-1", turns=16)
    assert distill(forge).sft.found == 1
    assert 'class="curve unsure"' in (report(forge).parent / "episodes/cache/M1/run-1.html").read_text()
    review(forge, "run-1", keep=False, note="Guessed")
    assert "still hold 1 episode dropped in review" in text_of(archive)
    assert distill(forge).episodes.dropped == {"review": 1}
    assert "still hold" not in text_of(archive)
    assert "Dropped in review. Guessed" in text_of(archive, "episodes/cache/M1/run-1.html")


def test_an_empty_forge_says_how_to_start_and_a_missing_one_is_refused(tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    done = cli("report", "--open", "--dir", tmp_path, env={"BROWSER": str(browser)})
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "opened").read_text().strip() == (tmp_path / "report/index.html").as_uri()
    assert "harnessforge forge SOURCE --model M" in Page(tmp_path / "report/index.html").text
    with pytest.raises(InputError, match="no forge at"):
        report(Forge(tmp_path / "misspelt"))


def test_a_run_in_progress_with_half_a_line_written_counts_in_no_rate(archive):
    assert "Nothing has run yet" in text_of(archive)
    with archive.episode("cache/M1/run-1", None, turns=3).steps_path.open("ab") as log:
        log.write(b'{"repo": "cac')
    archive.episode("cache/M1/run-2", None, turns=0)
    overview = text_of(archive)
    assert "2 episodes running or interrupted" in overview
    assert "0 of 0 attempts" in overview
    assert "Turn 3" in text_of(archive, "episodes/cache/M1/run-1.html")


def test_a_damaged_file_or_a_missing_store_costs_only_what_it_held(archive):
    archive.episode("cache/M1/run-1").result_path.write_text("{")
    archive.episode("cache/M2/run-1").diff_path.write_text("diff --git a/x.py b/x.py\n@@ -1 +1 @@\n-old\n+new\n")
    archive.forge.plan_path("other").write_text("milestones: [")
    shutil.rmtree(archive.forge.store_path("cache"))
    overview = text_of(archive)
    assert "Left out. trajectories/cache/M1/run-1/result.json cannot be read" in overview
    assert "Left out. milestones/other.yaml" in overview
    assert "x.py +1" in text_of(archive, "episodes/cache/M2/run-1.html")


def test_a_file_that_the_store_lacks_costs_only_its_diff(archive):
    step = next(step for step in archive.episode("cache/M1/run-1", turns=12).steps() if step.files_touched)
    store = Store(archive.forge.store_path("cache"))
    blob = store.entry(step.snapshot, step.files_touched[0]).id
    (store.path / "objects" / blob[:2] / blob[2:]).unlink()
    assert "python fix.py 5" in text_of(archive, "episodes/cache/M1/run-1.html")


def test_rates_count_only_a_models_whole_attempts_and_say_so(archive):
    archive.episode("cache/M1/run-1", carried=Carried(lines_before=200, lines_kept=150))
    archive.episode("cache/M2/run-1", "stuck")
    archive.episode("cache/M3/run-1", "error")
    archive.episode("cache/M4/run-1", "error", milestone_key="from-an-earlier-plan")
    archive.episode("cache/M2/run-2", parent=ForkPoint(episode="cache/M2/run-1", turn=2, reason="stuck"))
    archive.episode("cache/M2/check-1", origin="reference")
    overview = text_of(archive)
    assert "Solved 50% 1 of 2 attempts" in overview
    assert re.search(r"Reference \(1 of 6 episodes\): [^.]*\. The rates leave them out", overview)
    assert "1 of 4 milestones complete (25%) · 75% of the Dev's code carried · 1 episode of an earlier plan" in overview
    assert "Reference: upstream's own change" in text_of(archive, "episodes/cache/M2/check-1.html")


def test_an_unknown_cost_is_never_shown_as_zero_or_hidden_in_a_sum(archive):
    archive.episode("cache/M1/run-1", price=None)
    assert "Cost unknown" in text_of(archive)
    assert not [path for path in archive.forge.report_dir.rglob("*.html") if "$0" in path.read_text()]
    archive.episode("cache/M2/run-1", turns=5, price=1)
    assert "Cost over $5.00" in text_of(archive)


def test_advice_on_the_size_of_milestones_comes_from_a_models_work_alone(archive):
    archive.plan("big").plan("quit").plan("right")
    for milestone in ("M1", "M2", "M3"):
        archive.episode(f"cache/{milestone}/demo-1", turns=3, origin="scripted")
    assert "Too fine" not in text_of(archive)
    for chain, status, turns in [
        ("cache", "success", 4),
        ("big", "stuck", 51),
        ("quit", "stuck", 1),
        ("right", "success", 15),
    ]:
        for milestone in ("M1", "M2", "M3"):
            archive.episode(f"{chain}/{milestone}/run-1", status, turns)
    overview = text_of(archive)
    assert "Too fine: cache (median 4 turns). Plan again with a higher --min-lines." in overview
    assert "Too coarse: big (median 51 turns). Plan again with a lower --max-lines." in overview
    assert "The right size: right (median 15 turns)." in overview
    assert "to judge their size: quit." in overview


def test_a_run_that_mixes_origins_is_not_put_down_to_its_first_model(archive):
    record(archive.forge, "cache/M1/run.1", submit(), seat={"origin": "replayed"})
    record(archive.forge, "cache/M2/run.1", submit(), model=None, seat={"origin": "scripted"}, status="stuck")
    assert "run openai/a replayed builtin scripted 1 of 4" in text_of(archive)
