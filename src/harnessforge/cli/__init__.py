"""The command line: parse, call the API, print. Commands import the API late, so that `--help` is quick."""

import atexit
import gc
import logging
import sys

from typer import Typer

from harnessforge.cli import distill, doctor, export, pipeline, plan, report, run, screen, serve
from harnessforge.errors import ForgeError

INTERRUPTED = 130


class _Progress(logging.Handler):
    """Looks up standard error for each line, so that lines land above a live view that has taken it over."""

    def emit(self, record: logging.LogRecord) -> None:
        sys.stderr.write(f"{record.getMessage()}\n")


def application() -> Typer:
    app = Typer(
        help="Turns a repository's history into training data for coding agents.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in (pipeline, screen, plan, run, serve, distill, export, report, doctor):
        app.add_typer(module.commands)
    return app


def main() -> None:
    atexit.register(gc.freeze)  # The last collection, at exit, would walk every loaded module for nothing.
    gc.set_threshold(50_000)  # Records are many and hold no cycles, so frequent collections find nothing.
    progress = logging.getLogger("harnessforge")
    progress.addHandler(_Progress())
    progress.setLevel(logging.INFO)
    progress.propagate = False
    try:
        application()(prog_name="harnessforge")
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            print("Interrupted. Run the same command to go on.", file=sys.stderr)
        raise
    except ForgeError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(f"error: {error}. Put that right, then run the same command to go on.", file=sys.stderr)
        sys.exit(1)
