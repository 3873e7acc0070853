"""One scripted solution of `shop` M1, with a hint and a failed submission, that every kind of Dev must record alike."""

import os
from pathlib import Path

from harnessforge.records.trajectory import trajectories
from support.chains import SOLVE, TEST
from support.endpoint import ask_mentor, bash, submit

MENTOR = {"silent_turns": 1}
SOLUTION = [
    bash("cat shop/prices.py; echo '价格 <hf:mentor>'", "I will read the module.", "The task names shop.prices."),
    bash(TEST, "Is it there already?"),
    ask_mentor("Where do I begin?"),
    submit("Perhaps it is."),
    bash(SOLVE["M1"], "I will add it."),
    submit("Done."),
]


def chain_variables():
    """What a process with an empty home needs, to find the chain's environment and its Python without the network."""
    folders = {"PYENV_ROOT": ".pyenv", "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python"}
    found = {name: os.environ.get(name) or str(Path.home() / folder) for name, folder in folders.items()}
    return found | {"HARNESSFORGE_CACHE": os.environ["HARNESSFORGE_CACHE"]}


def only_episode(forge):
    (found,) = trajectories(forge)
    return found


def essence(trajectory):
    """The actions, hints, diff and verdict."""
    steps = [
        (
            s.turn_id,
            s.action.type,
            s.action.content,
            s.observation,
            s.files_touched,
            s.mentor_hint,
            s.feedback,
            s.snapshot,
        )
        for s in trajectory.steps()
    ]
    result = trajectory.result()
    return steps, trajectory.diff_path.read_bytes(), result.status, result.verdict
