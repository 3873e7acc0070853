"""`--help`, and `status` of a made-up forge with 10 chains of 20 milestones and 400 episodes."""

from functools import partial

from measure import medians, spent, under
from report import archive_of
from support.repos import command_line

EPISODES, GOAL = 400, 0.3


def rows(options, folder):
    forge = archive_of(folder / "forge", EPISODES).forge
    (forge.root / "harnessforge.toml").write_text("[run]\njobs = 16\n")
    commands = {"`--help`": ["--help"], f"`status` of {EPISODES} episodes": ["status", "--dir", forge.root]}
    timers = {name: partial(lambda words: spent(command_line(*words)).wall, words) for name, words in commands.items()}
    for name, seconds in medians(timers, 3 * options.repeats).items():
        yield under(name, seconds, GOAL)
