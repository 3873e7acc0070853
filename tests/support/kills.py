"""A three-milestone run with hints, a failed submission, parallel calls and a force-advance, made to be interrupted."""

import subprocess

from harnessforge.records.trajectory import trajectories
from support.chains import BREAK, DESCRIPTIONS, SOLVE, TEST
from support.endpoint import ask_mentor, bash, by_turn, submit, together
from support.repos import command_line

TURNS = {
    "M1": [bash("echo 1 > /tmp/n; mkdir made"), *[bash(BREAK), bash(TEST)] * 4, bash(SOLVE["M1"]), submit()],
    "M2": [
        bash(BREAK),
        bash("git stash -q"),
        submit(),
        ask_mentor(),
        bash("echo a >> /tmp/log"),
        together(bash("echo b >> /tmp/log"), bash("echo c >> /tmp/log")),
        bash("git stash pop -q; cat /tmp/log | tee shop/log.txt"),
        bash("ls shop"),
    ],
    "M3": [together(bash(SOLVE["M3"]), bash("cat shop/receipt.py")), submit()],
}


def script(request):
    return by_turn(next(TURNS[key] for key in TURNS if DESCRIPTIONS[key] in request.text))(request)


def started(forge, endpoint, **options):
    (forge.root / "harnessforge.toml").write_text(
        "[run]\nmax_turns = 12\n[mentor]\nsilent_turns = 3\n[model.prices]\ninput = 1\noutput = 2\n"
    )
    arguments = command_line("run", "shop", *endpoint.options(), "--dir", forge.root)
    return subprocess.Popen(arguments, **{"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options})


def outcome(forge):
    """All that must not depend on interruptions."""
    found = []
    for trajectory in trajectories(forge):
        result = trajectory.result()
        turns = [
            (s.turn_id, s.action.content, s.observation, s.feedback, s.mentor_hint, s.snapshot, s.cumulative_edits)
            for s in trajectory.steps()
        ]
        ending = (result.status, result.verdict, result.max_hint_level, result.usage)
        found.append((trajectory.id, trajectory.info.task, turns, trajectory.diff_path.read_bytes(), ending))
    assert [ending[0] for *_, ending in found] == ["success", "stuck", "success"]
    return found
