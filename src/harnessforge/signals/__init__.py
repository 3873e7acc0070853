"""What a run of turns means: action type, same failure, progress, change of direction. Pure functions of steps."""

from harnessforge.signals.actions import PRINTS, action_type, is_source, paths_named, paths_written, test_status
from harnessforge.signals.failures import Run, run_of
from harnessforge.signals.fixes import KeyError_, key_errors
from harnessforge.signals.secrets import redact, redact_all
from harnessforge.signals.silent import runs_of
from harnessforge.signals.streaks import StuckSegment, stuck_segments
from harnessforge.signals.tracker import Tracker

__all__ = [
    "PRINTS",
    "KeyError_",
    "Run",
    "StuckSegment",
    "Tracker",
    "action_type",
    "is_source",
    "key_errors",
    "paths_named",
    "paths_written",
    "redact",
    "redact_all",
    "run_of",
    "runs_of",
    "stuck_segments",
    "test_status",
]
