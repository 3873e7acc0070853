"""How the report scales: the first build, a build after one new episode, and the time to open the largest pages.

    python benchmarks/report.py [--episodes 5000]

Episodes are synthetic: 10 to 50 turns each, with a real git snapshot for every edit. Each build is the real command,
start-up included. Pages are timed only if Chromium and playwright are installed (`tests/heavy/browser/setup.sh`).
"""

import argparse
import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.archive import Archive

CHAINS, MILESTONES, REPEATS = 10, 20, 3


class Spent(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def record(archive: Archive, number: int) -> None:
    rollout, place = divmod(number, CHAINS * MILESTONES)
    chain, milestone = divmod(place, MILESTONES)
    turns = 10 + number * 7 % 41
    episode = f"repo{chain}/M{milestone + 1}/run{rollout // 5}-{rollout % 5 + 1}"
    archive.episode(episode, "success" if number % 3 else "stuck", turns, hints={14: 1} if turns > 30 else {})


def build(forge: Path) -> Spent:
    began = time.perf_counter()
    command = [sys.executable, "-m", "harnessforge", "report", "--dir", str(forge)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("The report failed.")
    return Spent(usage.ru_utime + usage.ru_stime, time.perf_counter() - began, usage.ru_maxrss / 1024)


def time_pages(report: Path) -> None:
    from support.browser import chromium

    with chromium() as browser:
        for name in ("index.html", "episodes.html"):
            busy, loaded = [], []
            for _ in range(REPEATS):
                page = browser.new_page()
                session = page.context.new_cdp_session(page)
                session.send("Performance.enable", {"timeDomain": "threadTicks"})
                page.goto((report / name).as_uri())
                loaded.append(page.evaluate("new Promise(r => requestAnimationFrame(() => r(performance.now())))"))
                metrics = {found["name"]: found["value"] for found in session.send("Performance.getMetrics")["metrics"]}
                busy.append(metrics["ProcessTime"])
                page.close()
            size = (report / name).stat().st_size / 1000
            cpu, wall = statistics.median(busy), statistics.median(loaded) / 1000
            print(f"open {name} ({size:,.0f} kB): {cpu:.2f} s renderer CPU, {wall:.2f} s wall (goal: 1 s)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=5000)
    episodes = parser.parse_args().episodes
    with tempfile.TemporaryDirectory() as folder:
        archive = Archive(folder)
        for chain in range(CHAINS):
            archive.plan(f"repo{chain}", MILESTONES)
        for number in range(episodes):
            record(archive, number)
        first, later = build(Path(folder)), []
        for number in range(episodes, episodes + REPEATS):
            record(archive, number)
            later.append(build(Path(folder)))
        again = sorted(later)[REPEATS // 2]
        for name, spent in ((f"first report of {episodes:,} episodes", first), ("after one new episode", again)):
            print(f"{name}: {spent.cpu:.2f} s CPU, {spent.wall:.2f} s wall, {spent.megabytes:.0f} MB")
        print(f"ratio: {again.cpu / first.cpu:.1%} of the CPU time (goal: 10%)")
        if shutil.which("chromium") and importlib.util.find_spec("playwright"):
            time_pages(archive.forge.report_dir)
        else:
            print("pages not timed: Chromium or playwright is missing")


if __name__ == "__main__":
    main()
