"""What every benchmark shares: a row of results, the cost of a process, and fair medians."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts at its parent's, so a small process stands between the benchmark and the command.
_STOPWATCH = """import os, sys, time
began = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
_, status, usage = os.wait4(child, 0)
print(f"\\n{usage.ru_utime + usage.ru_stime} {time.perf_counter() - began} {usage.ru_maxrss * 1024 / 1e6}")
sys.exit(bool(status))
"""


class Row(NamedTuple):
    work: str
    ours: str
    beside: str = ""
    ratio: str = ""
    goal: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "met", False: "MISSED", None: ""}[self.met]
        return f"| {' | '.join([*self[:-1], verdict])} |"


class Spent(NamedTuple):
    cpu: float
    """Seconds, with those of the processes that it started."""
    wall: float
    megabytes: float
    """The peak of the largest process."""
    output: str = ""


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:,.{1 if seconds < 100 else 0}f} s"


def memory(megabytes: float) -> str:
    return f"{megabytes:,.0f} MB"


def faster(work: str, ours: float, peer: str, theirs: float, goal: float) -> Row:
    ratio = theirs / ours
    return Row(work, duration(ours), f"{peer}: {duration(theirs)}", f"{ratio:.1f}x faster", f"{goal}x", ratio >= goal)


def share(work: str, again: float, first: float, goal: float) -> Row:
    ratio, beside = again / first, f"the first run: {duration(first)}"
    return Row(work, duration(again), beside, f"{ratio:.1%}", f"under {goal:.0%}", ratio < goal)


def under(work: str, ours: float, goal: float, shown: Callable[[float], str] = duration) -> Row:
    return Row(work, shown(ours), "", f"{ours / goal:.0%} of the goal", f"under {shown(goal)}", ours < goal)


def spent(command: list[str], **variables: object) -> Spent:
    """Runs a command, which must succeed."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    line = [sys.executable, "-I", "-S", "-c", _STOPWATCH, *map(str, command)]
    done = subprocess.run(line, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    return Spent(*map(float, figures.split()), output)


def megabytes(process: int) -> float:
    """Of a process and all below it."""
    with suppress(FileNotFoundError, ProcessLookupError):
        own = Path(f"/proc/{process}/smaps_rollup").read_text().partition("\nPss:")[2].split()[:1]
        children = " ".join(path.read_text() for path in Path(f"/proc/{process}/task").glob("*/children")).split()
        return sum(map(int, own)) * 1024 / 1e6 + sum(megabytes(int(child)) for child in children)
    return 0


def medians(contenders: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    """Each contender's median time. They take turns, after one round that warms every cache."""
    rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(repeats + 1)]
    return {name: statistics.median(times[name] for times in rounds[1:]) for name in contenders}
