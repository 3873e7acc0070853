"""How the report scales: the first build, a build after one new episode, and the time to open the largest pages.

Episodes are synthetic: 10 to 50 turns each, with a real git snapshot for every edit. Pages are timed only if Chromium
and playwright are installed (`tests/heavy/browser/setup.sh`).
"""

import importlib.util
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from measure import Row, duration, share, spent, under
from support.archive import Archive
from support.repos import command_line

CHAINS, MILESTONES, REPEATS = 10, 20, 3


def record(archive: Archive, number: int) -> None:
    rollout, place = divmod(number, CHAINS * MILESTONES)
    chain, milestone = divmod(place, MILESTONES)
    turns = 10 + number * 7 % 41
    episode = f"repo{chain}/M{milestone + 1}/run{rollout // 5}-{rollout % 5 + 1}"
    archive.episode(episode, "success" if number % 3 else "stuck", turns, hints={14: 1} if turns > 30 else {})


def archive_of(folder: Path, episodes: int) -> Archive:
    archive = Archive(folder)
    for chain in range(CHAINS):
        archive.plan(f"repo{chain}", MILESTONES)
    for number in range(episodes):
        record(archive, number)
    return archive


def time_pages(report: Path) -> Iterator[Row]:
    from support.browser import chromium

    with chromium() as browser:
        for name in ("index.html", "episodes.html"):
            waits = []
            for _ in range(REPEATS):
                page = browser.new_page()
                page.goto((report / name).as_uri())
                waits.append(page.evaluate("new Promise(requestAnimationFrame)") / 1000)
                page.close()
            yield under(f"Opening {name} in Chromium, to a frame after loading", statistics.median(waits), 1)


def rows(options, folder):
    archive, episodes = archive_of(folder / "forge", options.episodes), options.episodes
    build = command_line("report", "--dir", archive.forge.root)
    first, later = spent(build), []
    for number in range(episodes, episodes + REPEATS):
        record(archive, number)
        later.append(spent(build).cpu)
    yield Row(f"`report` of {episodes:,} episodes (CPU)", f"{duration(first.cpu)}, {first.megabytes:.0f} MB")
    yield share("`report` after one new episode (CPU)", statistics.median(later), first.cpu, 0.1)
    if shutil.which("chromium") and importlib.util.find_spec("playwright"):
        yield from time_pages(archive.forge.report_dir)
