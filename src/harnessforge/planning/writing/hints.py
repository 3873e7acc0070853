"""A milestone's hints, L0 to L4, each labelled with where it came from."""

import re
from collections.abc import Iterator
from dataclasses import replace

from harnessforge.disclosure import diff_hints, fenced
from harnessforge.planning.github import Material
from harnessforge.planning.writing import description
from harnessforge.planning.writing.goal import tells_how
from harnessforge.planning.writing.leaks import MIN_SOLUTION_CHARS
from harnessforge.planning.writing.markup import Passage, passages
from harnessforge.planning.writing.notes import cleaned
from harnessforge.planning.writing.prose import code, listed, topic_words
from harnessforge.planning.writing.surface import is_private
from harnessforge.planning.writing.task import Task
from harnessforge.records.hints import HintText
from harnessforge.records.plan import HintSources
from harnessforge.signals import redact

MAX_HINT_CHARS = 5000
MAX_EXAMPLE_LINES = 40
MAX_PLACES = 12
_PATCH = re.compile(r"^\s*(?:diff --git|@@ .*@@|--- a/|\+\+\+ b/|index \w+\.\.\w+)|^[-+](?: {4}|\t)\s*\S", re.MULTILINE)
_BOILERPLATE = re.compile(r"\[[ xX]\]|Environment:?$|(?:Python|OS|\w+) version:|Operating system|No response")


def hint_files(task: Task, text: str, material: Material) -> tuple[HintSources, dict[str, str]]:
    """The files by name, and plan fields that name the first file of each level.

    Nothing that `text`, the description, or an earlier hint has said is said again.
    """
    hints = list(_Hinter(task, text, material).hints())
    hints += diff_hints(task.store, task.ecosystem, task.draft.start, task.draft.end)
    files = {f"L{hint.level}-{hint.source}.md": hint.content + "\n" for hint in hints if hint.content}
    first = [next((name for name in files if name.startswith(f"L{level}")), "") for level in range(5)]
    fields = HintSources(
        issue_titles=[first[0]] if first[0] else [],
        issue_body=first[1],
        pr_title=first[2],
        pr_files=[first[3]] if first[3] else [],
        pr_diff_key_hunks=first[4],
    )
    return fields, files


class _Hinter:
    def __init__(self, task: Task, text: str, material: Material) -> None:
        self.task, self.material, self.said = task, material, text

    def hints(self) -> Iterator[HintText]:
        task, issues, pulls = self.task, self.material.issues, self.material.pulls
        titles = {
            "issue-titles": cleaned([Passage(issue.title) for issue in issues]),
            "changelog": [change[0] for change in task.changes],
            "commit-titles": [
                Passage(a.title) for a in task.accounts if a.title and a.source_lines and not tells_how(a)
            ],
        }
        for source, found in titles.items():
            if lines := self._new(description.safe([Passage(p.text, item=True) for p in found], task.secrets)):
                yield HintText(0, description.paragraphs(lines, as_list=True), source)
                break
        yield self._hint(
            1, "issues", description.safe([p for i in issues for p in _read(i.body)], task.secrets, MAX_EXAMPLE_LINES)
        )
        yield self._hint(1, "docs", task.docs)
        yield self._hint(2, "pull-requests", [p for pull in pulls for p in _read(f"{pull.title}\n\n{pull.body}")])
        yield self._hint(
            2, "reviews", [replace(p, example="") for pull in pulls for text in pull.reviews for p in _read(text)]
        )
        yield self._hint(2, "commits", [p for a in task.accounts for p in (Passage(a.title), *a.body) if p.text])
        yield HintText(2, self._places(), "modules")

    def _hint(self, level: int, source: str, found: list[Passage]) -> HintText:
        shown = [replace(p, example="") if self._is_patch(fenced(p.example)) else p for p in found]
        shown = [p for p in shown if not self._is_patch(p.text) and not _BOILERPLATE.match(p.text)]
        return HintText(level, redact(description.by_heading(self._new(shown))), source)

    def _is_patch(self, text: str) -> bool:
        """A diff, a line of the solution, or a copy of the project's code, as people paste to propose a fix."""
        lines = {line.strip() for line in text.split("\n") if len(line.strip()) > MIN_SOLUTION_CHARS}
        copied = sum(any(line in edit.old for edit in self.task.surface.edits) for line in lines)
        too_long = text.count("\n") > MAX_EXAMPLE_LINES
        return too_long or _PATCH.search(text) is not None or self.task.secrets.solves(text) or copied > 1

    def _new(self, found: list[Passage]) -> list[Passage]:
        """As many of the passages that say something new as fit in one hint."""
        kept, room = [], MAX_HINT_CHARS
        known = topic_words(self.said)
        for passage in found:
            words, size = topic_words(passage.text), len(passage.text) + len(passage.example)
            is_new = passage.text.rstrip(".:") not in self.said and len(words - known) >= min(2, len(words) or 1)
            if size <= room and (is_new or (passage.example not in self.said and passage.text not in self.said)):
                kept.append(passage)
                room -= size
                known |= words
                self.said += f"\n{passage.text}\n{passage.example}"
        return kept

    def _places(self) -> str:
        """The modules that change, each with the existing classes and functions that change in it."""
        surface = self.task.surface
        edits = sorted((e for e in surface.edits if e.path in surface.files), key=lambda e: -len(e.added))
        lines = []
        for edit in edits[:MAX_PLACES]:
            changed = [d.symbol for d in surface.touched if d.edit is edit and d.before and not d.owner]
            names = sorted((s.name for s in changed if s.kind in ("class", "function")), key=is_private)[:MAX_PLACES]
            detail = f": {listed(map(code, names))}" if names else "" if edit.old else " (new)"
            lines.append(f"- {code(edit.module) if edit.module else 'The root'}{detail}")
        return "The work is in these modules:\n\n" + "\n".join(lines) if lines else ""


def _read(text: str) -> list[Passage]:
    """A text that a person typed. A patch pasted without a fence runs to the next line of prose."""
    unfenced = (
        r"(?m)^(?:diff --git|--- a/|--- \S+\n\+\+\+ |@@ .*@@).*\n?"
        r"(?:(?:[-+ @\\]|index |diff |new file).*\n?|\n(?=[-+ @]))*"
    )
    return cleaned(passages(re.sub(unfenced, "\n", text.replace("\r\n", "\n"))))
