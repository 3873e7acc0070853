"""Measures HarnessForge against its goals, and prints a Markdown table. docs/benchmarks.md has the method.

python benchmarks [ROW]... --large DJANGO --small CLICK
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[1]


class Needs(NamedTuple):
    repository: str | None = None
    setups: tuple[str, ...] = ()
    """The groups of heavy tests whose tools it uses."""


ROWS = {
    "turns": Needs("large", ("docker", "agents")),
    "start": Needs("large", ("docker",)),
    "crowd": Needs("small"),
    "plan": Needs("small"),
    "distill": Needs(),
    "disk": Needs("large"),
    "prefix": Needs("small"),
    "startup": Needs(),
    "serving": Needs("small", ("agents",)),
    "commands": Needs(),
    "report": Needs(),
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("benchmarks", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"by default all: {', '.join(ROWS)}")
    add("--large", type=Path, help="a local git repository the size of Django")
    add("--small", type=Path, help="a local git repository the size of click")
    add("--from", dest="first", default="8.1.0", help="where `plan` of the small one starts (%(default)s)")
    add("--to", dest="last", default="8.5.0", help="where it ends (%(default)s)")
    add("--every", type=int, default=8, help="time the plain way on one candidate in so many (%(default)s)")
    add("--crowd", type=int, default=200, help="episodes at once for `crowd` (%(default)s)")
    add(
        "--scale", type=int, default=10, choices=range(2, 11), metavar="2..10", help="for `commands` and `serving` (10)"
    )
    add("--megabytes", type=float, default=1000, help="of trajectories for `distill` (%(default)s)")
    add("--episodes", type=int, default=1000, help="for `report` (%(default)s)")
    add("--repeats", type=int, default=3, help="rounds of `turns`; thrice as many of quicker rows (%(default)s)")
    add("--long-repeats", type=int, default=1, help="rounds of `distill` (%(default)s)")
    options = parser.parse_args()
    options.rows = options.rows or list(ROWS)
    for row in options.rows:
        if row not in ROWS:
            parser.error(f"there is no row {row!r}. Give some of: {', '.join(ROWS)}")
        if (needed := ROWS[row].repository) and not (getattr(options, needed) or Path(os.devnull)).is_dir():
            parser.error(f"{row} needs a git repository: give its folder with --{needed}, or name other rows")
    return options


def measure(row: str, options: argparse.Namespace) -> None:
    """With an empty cache, and none of the user's keys or endpoints."""
    sys.path.insert(0, str(CHECKOUT / "tests"))
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_", "GITHUB_", "GH_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HARNESSFORGE_CACHE"] = f"{folder}/cache"
        for result in import_module(row).rows(options, Path(folder)):
            print(result, flush=True)


def main() -> None:
    options, failed = parse(), []
    for group in sorted({group for row in options.rows for group in ROWS[row].setups}):
        setup = ["bash", f"tests/heavy/{group}/setup.sh"]
        subprocess.run(setup, cwd=CHECKOUT, env=os.environ | {"VENV": sys.prefix}, stdout=sys.stderr, check=True)
    print("| Work | HarnessForge | Beside | Ratio | Goal | |\n|---|---|---|---|---|---|", flush=True)
    for row in options.rows:
        # In a process of its own, since some leave the network for good.
        process = multiprocessing.get_context("fork").Process(target=measure, args=(row, options))
        began = time.monotonic()
        process.start()
        process.join()
        print(f"{row} took {time.monotonic() - began:.0f} s", file=sys.stderr)
        failed += [row] * bool(process.exitcode)
    sys.exit(f"Not measured: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
