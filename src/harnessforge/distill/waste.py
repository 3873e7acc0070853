"""Work that came to nothing: dead ends, the repeats of a failing loop, and edits that had to be made again."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import pairwise

from harnessforge.distill.facts import Retry, State
from harnessforge.records.cards import DeadEnd
from harnessforge.records.steps import Step
from harnessforge.records.store import Entry, Store
from harnessforge.signals import PRINTS, Run, StuckSegment, is_source
from harnessforge.signals.actions import waits

_RESTORES = re.compile(r"\bgit (?:checkout|restore)\b")
_PRINTS = re.compile(rf"{PRINTS}|\A\s*(?:import |\Z)".encode())


def _read_entry(store: Store | None, tree: str, path: str) -> Entry | None:
    return store.entry(tree, path) if store else None


def _read_lines(store: Store | None, entry: Entry | None) -> frozenset[bytes]:
    return frozenset(store.content(entry).split(b"\n") if store and entry else ())


def idle_turns(steps: Sequence[Step], showings: int) -> set[int]:
    """The turns that only do again what has been done `showings` - 1 times since the Dev last tried something new.

    Such a loop need hold no failure: a model can read one file, or run its passing tests, a hundred times over.
    """
    ever: set[str] = set()
    lately: dict[tuple[str, int], int] = {}
    useful = set()
    for step in steps:
        command, looks = step.action.content, step.action.type in ("read_file", "search")
        if step.shrink or step.helped or not (looks or command in ever):
            lately.clear()
        ever.add(command)
        # The next page, or a log that has grown, is no repeat. A run's output varies with its timings.
        key = command, len(step.observation) * looks
        lately[key] = lately.get(key, 0) + 1
        if lately[key] < showings or not command or step.action.type == "submit" or waits(command):
            useful.add(step.turn_id)
    return {step.turn_id for step in steps} - useful


class History:
    """The files of one episode, step by step. Without a store, only what the commands say is known."""

    def __init__(self, steps: Sequence[Step], start_tree: str, store: Store | None) -> None:
        self.steps, self._start, self._store = steps, start_tree, store
        self.edits = [index for index, step in enumerate(steps) if any(map(is_source, step.files_touched))]
        # A cache of bound methods would be a cycle, and keep every episode in memory until the collector came by.
        self._entry, self._lines_in = cache(partial(_read_entry, store)), cache(partial(_read_lines, store))

    def state(self, index: int) -> State:
        """After a step; -1 is the start."""
        if index < 0:
            return State(0, self._start)
        step = self.steps[index]
        return State(step.turn_id, step.snapshot or self._start, step.scratch)

    def _lines(self, index: int, path: str) -> frozenset[bytes]:
        return self._lines_in(self._entry(self.state(index).tree, path))

    def _version(self, index: int, path: str) -> object:
        if self._store:
            return self._entry(self.state(index).tree, path)
        command = self.steps[index].action.content
        return "start" if index < 0 or _RESTORES.search(command) else command

    def dead_ends(self, fewest_turns: int) -> list[DeadEnd]:
        """Spans after which a source file was back as it had been, and the work in between never returned."""
        touched = defaultdict(list)
        for index in self.edits:
            for path in filter(is_source, self.steps[index].files_touched):
                touched[path].append(index)
        found: list[DeadEnd] = []
        spans = (span for path, indexes in touched.items() if len(indexes) > 1 for span in self._reverts(path, indexes))
        for start, end, path in sorted(spans):
            if found and start < found[-1].end:
                last = found.pop()
                found.append(
                    DeadEnd(start=last.start, end=max(end, last.end), files=tuple(sorted({*last.files, path})))
                )
            else:
                found.append(DeadEnd(start=start, end=end, files=(path,)))
        return [dead_end for dead_end in found if dead_end.end - dead_end.start >= fewest_turns]

    def _reverts(self, path: str, indexes: list[int]) -> Iterator[tuple[int, int, str]]:
        versions = [self._version(index, path) for index in (-1, *indexes)]
        for now, version in enumerate(versions):
            then = max((place for place in range(now - 1) if versions[place] == version), default=None)
            # A file that was made and removed is a scratch script, and work that comes back was only stashed.
            if then is None or version is None or versions[now - 1] in versions[now:]:
                continue
            if any(versions[place] in versions[:then] for place in range(then + 1, now)):
                continue
            if not self._only_prints(path, indexes[now - 1], indexes[now - 2]):
                yield self.steps[indexes[then]].turn_id, self.steps[indexes[now - 1]].turn_id, path

    def _only_prints(self, path: str, reverted: int, tried: int) -> bool:
        if not self._store:
            return bool(_PRINTS.search(self.steps[tried].action.content.encode()))
        before, after = self._lines(reverted, path), self._lines(tried, path)
        return before <= after and all(map(_PRINTS.search, after - before))

    def _lasted(self, index: int, until: int) -> bool:
        """Whether some line that the step wrote is there after the step `until`."""
        paths = filter(is_source, self.steps[index].files_touched)
        return any((self._lines(index, p) - self._lines(index - 1, p)) & self._lines(until, p) for p in paths)

    def _last_tries(self, segment: StuckSegment) -> set[int]:
        """The turns whose edits were made after the last failure, and written over before the segment's end."""
        tail = [index for index, step in enumerate(self.steps) if segment.failures[-1] < step.turn_id <= segment.end]
        edits = [index for index in tail if index in self.edits]
        tries = {self.steps[index].turn_id for index in edits if self._lasted(index, index)}
        # An edit that writes no line, such as a deletion, may be the fix, and so may the rest of its turn.
        kept = (index for index in edits if self._lasted(index, tail[-1]) or not self._lasted(index, index))
        return tries - {self.steps[index].turn_id for index in kept}

    def repeats(self, segments: Sequence[StuckSegment]) -> set[int]:
        """The turns that showed a stuck failure again, and the edits from there on that did not last."""
        turns: set[int] = set()
        for segment in segments:
            first, last = segment.failures[0], segment.failures[-1]
            inside = [(index, step) for index, step in enumerate(self.steps) if first < step.turn_id <= last]
            edits = [(index, step) for index, step in inside if step.files_touched or step.action.type == "edit_file"]
            lasting = {step.turn_id for index, step in edits if self._lasted(index, len(self.steps) - 1)}
            turns |= {*segment.failures[1:], *(step.turn_id for _, step in edits)} - lasting
            turns |= self._last_tries(segment)
        return turns

    def retries(self, runs: Sequence[Run | None]) -> Iterator[Retry]:
        """Candidates for a correction pair. The hidden tests have the last word."""
        if not self._store:
            return
        for (first, second), third in zip(pairwise(self.edits), [*self.edits[2:], len(self.steps)], strict=False):
            failed, fixed = self.steps[first], self.steps[second]
            seen = next((run for run in reversed(runs[first:second]) if run), None)
            after = next((run for run in runs[second:third] if run), None)
            gone = seen and seen.failure and after and not after.repeats(seen)
            whole_turns = all(step.reply and len(step.reply.calls) <= 1 for step in (failed, fixed))
            if gone and whole_turns and not fixed.copied and set(failed.files_touched) & set(fixed.files_touched):
                before, command = self.state(first - 1), fixed.action.content
                yield Retry(before=before, failed=self.state(first), fixed_turn=fixed.turn_id, command=command)
