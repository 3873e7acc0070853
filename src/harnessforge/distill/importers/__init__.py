"""Reads other tools' trajectories into our own episode records. A format is a module with `recognises` and `read`."""

from harnessforge.distill.importers import atif, message_rows, mini_swe_agent, swe_agent
from harnessforge.distill.importers.runs import Run, UnreadableError
from harnessforge.records.messages import Json

MAX_MESSAGES = 5000


def read_run(document: Json) -> Run | None:
    """The run in a JSON document; None if it is in no known format."""
    for module in (mini_swe_agent, atif, swe_agent, message_rows):
        if module.recognises(document):
            run: Run = module.read(document)
            if len(run.lines) > MAX_MESSAGES:
                raise UnreadableError(f"it has {len(run.lines)} messages, over the limit of {MAX_MESSAGES}")
            return run
    return None
