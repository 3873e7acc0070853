"""Outcome labels that stand beside the runs: SWE-bench's evaluation reports, and Harbor's trial results.

A label is only taken from a place that belongs to the run, since a success borrowed from another model's report
would put a failed run into the training data.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harnessforge.distill.importers.chat import dig, outcome_of
from harnessforge.distill.importers.files import documents, files_under
from harnessforge.distill.importers.runs import Run
from harnessforge.errors import InputError

_BESIDE = (
    "report.json",
    "results.json",
    "results/results.json",
    "sb-cli-reports/*.json",
    "logs/*/report.json",
    "logs/run_evaluation/*/*/*/report.json",
)
log = logging.getLogger(__name__)


class Label(NamedTuple):
    resolved: bool
    patch: Path | None = None
    """The patch that was evaluated, where the logs have it."""

    def is_about(self, run: Run) -> bool:
        if self.patch is None or run.patch is None:
            return True
        return self.patch.read_text(errors="replace").split() == run.patch.split()


Labels = dict[str, list[Label]]


class Outcomes:
    """Labels runs from the `reports` that the user names, or else from those found beside each run."""

    def __init__(self, reports: Iterable[Path] = ()) -> None:
        self._given: Labels = defaultdict(list)
        self._by_folder: dict[Path, Labels] = {}
        for report in reports:
            if not (found := _labels(files_under(report) if report.is_dir() else [report])):
                raise InputError(
                    f"{report} holds no SWE-bench report. See docs/importing.md for the forms it may take."
                )
            for task, labels in found.items():
                self._given[task] += labels

    def resolved(self, run: Run, path: Path | None) -> bool | None:
        """None if nothing says, or the sources disagree. `path` is the run's file, if it has one to itself."""
        labels = self._given.get(run.task_id) or (list(self._beside(run, path)) if path else [])
        votes = {label.resolved for label in labels if label.is_about(run)} | ({run.resolved} - {None})
        return votes.pop() if len(votes) == 1 else None

    def _beside(self, run: Run, path: Path) -> Iterator[Label]:
        if (reward := outcome_of(dig(harbor_trial(path), "verifier_result", "rewards", "reward"))) is not None:
            yield Label(reward)
        folders = [path.absolute().parent]
        for inner in (run.task_id, "trajs"):
            if folders[-1].name == inner:
                folders.append(folders[-1].parent)
        for folder in folders:
            if folder not in self._by_folder:
                self._by_folder[folder] = _labels(found for pattern in _BESIDE for found in folder.glob(pattern))
            yield from self._by_folder[folder].get(run.task_id, ())


def harbor_trial(path: Path) -> Any:
    """The result of the Harbor trial whose `agent/trajectory.json` this is; None for any other file."""
    result = path.absolute().parent.parent / "result.json"
    return _report(result) if path.absolute().parts[-2:] == ("agent", "trajectory.json") and result.exists() else None


def _report(path: Path) -> dict[str, Any]:
    try:
        value = next(documents(path)).value
    except (OSError, ValueError, StopIteration) as error:
        value = error
    if isinstance(value, Exception):
        log.warning("%s gives no labels: %s", path, value)
    return value if isinstance(value, dict) else {}


def _labels(paths: Iterable[Path]) -> Labels:
    labels: Labels = defaultdict(list)
    for path in paths:
        patch = path.with_name("patch.diff")
        for task, resolved in _verdicts(_report(path), path):
            labels[task].append(Label(resolved, patch if patch.exists() else None))
    return labels


def _verdicts(report: dict[str, Any], path: Path) -> Iterator[tuple[str, bool]]:
    if isinstance(report.get("resolved"), bool):
        yield path.absolute().parent.name, report["resolved"]
    lists = {key: list(map(str, value)) for key, value in report.items() if isinstance(value, list)}
    solved = {*lists.get("resolved_ids", ()), *lists.get("resolved", ())}
    for task in [*solved, *lists.get("unresolved_ids", ()), *lists.get("empty_patch_ids", ())]:
        yield task, task in solved
    for task, entry in report.items():
        if isinstance(entry, dict) and isinstance(entry.get("resolved"), bool):
            yield task, entry["resolved"]
