"""What shows that the Dev is trying to mend a failure: what it edits between two runs, and how it answers them."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from harnessforge.records.steps import Step
from harnessforge.signals.actions import (
    edits,
    holds_editing_code,
    is_source,
    names,
    only_stashes,
    only_tidies,
    paths_written,
    stashed,
    writes_whole,
)
from harnessforge.signals.failures import Run

Stance = Literal["wanted", "ignored", "puzzled"]
_OPENING = 300
_QUOTING = 4000
_FRAME = re.compile(r'File "([^"]+)", line')
_IGNORED = re.compile(
    r"unrelated|not related|pre-?existing|(?:without|before) my (?:change|fix|edit)|original code too"
    r"|(?:separate|environment(?:al)?) (?:issue|problem|bug)|which is expected|(?:out of|outside the) scope"
)
_OWNED = re.compile(r"\bi broke\b|\bnot unrelated|\b(?:pass(?:e[sd])?|work(?:s|ed)) (?:without|before) my")
_SUPPOSED = re.compile(
    r"\b(?:(?:check|see|verify|confirm|determine) (?:if|whether|that)|make sure|ensure|maybe|might be"
    r"|is (?:this|it|that))\b[^.?\n]*"
    r"|\bmy (?:hypothesis|strategy|logic|theory|guess|suspicion|understanding|analysis) is correct"
)
"""Words that ask, plan or guess, and so pass no verdict on the output."""
_BRACKETS = re.compile(r"(?<= )\([^()]*\)")
_PUZZLED = re.compile(r"\b(?:still|why|again|persists?|wait|strange|weird|however|but)\b")
_WANTED = re.compile(
    r"(?<!not )(?<!n't )\b(?:works?|working|behaves|raised|raises|is|are|looks?) "
    r"(?:correct(?:ly)?|fixed|(?:as )?(?:expected|intended)(?! to\b))|\b(?:fix|it) (?:still )?works\b"
)
_REMAINS = re.compile(r"\bstill (?:fail|crash|raise)|\b(?:but|however)\b[^.]*\bfail(?:s|ed)\b|\b(?:is|are) broken")
"""One part may be right while the failure stays."""
_PLEASED = re.compile(
    r"(?:^|thought:|[.!]\s)\s*(?:(?:great|perfect|excellent|good|correct)[.!]|it (?:passed|works|worked)\b)"
)
_OF_THE_FAULT = re.compile(r"reproduc|confirm|fail(?:s|ed) as expected")
_REPRODUCED = re.compile(
    r"\b(?:issue|bug|problem|error) (?:is|was|has been) (?:\w+ly )?(?:reproduced|confirmed)"
    r"|(?<!not )(?<!n't )\b(?:confirm(?:s|ed)|reproduce[sd]) (?:it\b|the (?:issue|bug|problem|current behavio))"
    r"(?!.{0,20}(?:fixed|solved|gone))"
)


def opening(answer: Step) -> str:
    """The first words of a reply, in lower case. They speak of the output before it, which they may quote."""
    text = answer.reply.text[:_QUOTING].partition("<function=")[0] if answer.reply else ""
    return " ".join(text.split("```")[::2])[:_OPENING].lower()


def stance_of(answer: Step) -> Stance | None:
    """What a reply makes of the failure before it. A reply with no prose says nothing."""
    return _stance(opening(answer))


@lru_cache(maxsize=256)
def _stance(words: str) -> Stance | None:
    claims = _blanked(_SUPPOSED, words)
    puzzled = _PUZZLED.search(_blanked(_BRACKETS, words))
    wanted = None if _REMAINS.search(claims) else _WANTED.search(claims)
    if _OWNED.search(claims):
        return "puzzled"
    if wanted and not (puzzled and "." not in words[wanted.end() : puzzled.start()]):
        return "wanted"
    return "ignored" if _IGNORED.search(claims) else "puzzled" if puzzled else None


def _blanked(pattern: re.Pattern[str], words: str) -> str:
    return pattern.sub(lambda found: " " * len(found[0]), words)


def is_pleased(answer: Step) -> bool:
    """The reply welcomes the output, and not for showing the fault that the Dev was after."""
    words = opening(answer)
    return bool(_PLEASED.search(words)) and not (_OF_THE_FAULT.search(words) or _PUZZLED.search(words))


def sees_the_fault(answer: Step) -> bool:
    """The reply says that the output shows the task's fault."""
    return bool(_REPRODUCED.search(opening(answer)))


def is_botched_edit(step: Step, run: Run) -> bool:
    """A snippet that edits files has crashed in its own code or given up, so nothing was tested."""
    if not (run.inline and run.failure and holds_editing_code(step.action.content)):
        return False
    frames = set(_FRAME.findall(step.observation))
    return frames <= {"<stdin>", "<string>"} if frames else "Error: " not in run.error


@dataclass
class Changes:
    """What was edited in a span of steps."""

    files: set[str] = field(default_factory=set)
    unseen: bool = False
    """An imported run edited files that its commands do not name."""

    def add(self, later: "Changes") -> None:
        self.files |= later.files
        self.unseen |= later.unseen


class Edits:
    """Fed step by step. It tells the Dev's throwaway scripts from the project's files."""

    def __init__(self) -> None:
        self.control = False
        """The last step ran with the Dev's work put aside by git."""
        self._stashed = False
        self._known: set[str] = set()
        self._made: set[str] = set()
        self._scripts: set[str] = set()
        self._editors: set[str] = set()
        self._last_write: dict[str, str] = {}

    def of(self, step: Step, run: Run | None) -> Changes | None:
        """None if the step edited nothing."""
        if not (run or step.files_touched or step.action.type == "edit_file"):
            self._known.update(step.action.paths)
            return None
        command = step.action.content
        self.control, self._stashed = stashed(command, before=self._stashed)
        if only_stashes(command):
            return None
        # A snapshot shows no file outside the workspace, where many a Dev keeps its scripts.
        files = set(step.files_touched or paths_written(command))
        self._made |= files - self._known
        by_script = not step.snapshot and self._edits_by_script(command, files, run)
        self._known.update(files, step.action.paths)
        unseen = by_script or not (files or step.snapshot or (run and not edits(command)))
        if run:
            self._scripts.update(path for path in self._made - self._scripts if names(command, path))
            if files and only_tidies(command):
                files = set(filter(is_source, files))
        if not step.snapshot:
            files = self._changed(files, command)
        changes = Changes(files, unseen)
        if self._stashed and self.of_source(changes, command):
            # The Dev has left its work in the stash, and started again.
            self.control = self._stashed = False
        return changes if files or unseen else None

    def _changed(self, written: set[str], command: str) -> set[str]:
        """A file that is written whole with the text that it had is as it was."""
        changed = {path for path in written if self._last_write.get(path) != command or not writes_whole(command, path)}
        self._last_write.update(dict.fromkeys(written, command))
        return changed

    def _edits_by_script(self, command: str, files: set[str], run: Run | None) -> bool:
        """With no snapshots, only its text can tell that a script edits files."""
        found = (path for path in self._known if path not in self._made and is_source(path))
        if writes := holds_editing_code(command, found):
            self._editors |= files
        if not run:
            return False
        return writes or (not run.failure and any(names(command, path) for path in self._editors))

    def runs_own_script(self, command: str) -> bool:
        return any(names(command, path) for path in self._scripts - self._editors)

    def of_source(self, changes: Changes, command: str = "") -> bool:
        """Whether the project changed, and not just what `command` runs to check it."""
        files = changes.files - self._scripts
        return changes.unseen or any(is_source(path) and not names(command, path) for path in files)

    def bear_on(self, changes: Changes, command: str) -> bool:
        """Writing or removing another script does not change what `command` does."""
        return changes.unseen or any(path not in self._scripts or names(command, path) for path in changes.files)
