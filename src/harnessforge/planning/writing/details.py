"""Picks, from the docstrings and docs that a change wrote, the passages that say how it must behave."""

import math
import re
from dataclasses import replace
from itertools import accumulate, groupby, pairwise

from harnessforge.disclosure import is_distinctive, leaf, names_in
from harnessforge.planning.writing.fairness import Demand
from harnessforge.planning.writing.markup import Passage
from harnessforge.planning.writing.notes import new_passages
from harnessforge.planning.writing.prose import CODE_SPAN, code, listed, topic_words
from harnessforge.planning.writing.surface import Definition, Surface, is_private

MAX_DOCSTRING_CHARS = 4500
MAX_DOCS_CHARS = 4500
MAX_SECTION_CHARS = 1600
_POINTS_AWAY = re.compile(
    r"\breverting the change\b|\btables? (?:below|above)\b|^The (?:first|second|third|last) row\b"
)
_RETIRES = re.compile(r"(?i)deprecated|will\s+be\s+removed")
_EXAMPLE_ABOVE = re.compile(r",? (?:(?:as )?in the|the in) (?:examples? above|(?:above|previous) examples?)(?=[,.:])")


def docstrings(surface: Surface, demands: list[Demand], goal: str) -> list[Passage]:
    """What the change wrote on the public definitions that the tests need, then on those that they or the goal name."""
    needs = (need for demand in demands for need in demand.all_needs if not (need.private or is_private(need.subject)))
    needed = {need.definition: need.subject for need in needs if need.definition}
    named = names_in(goal) | {site.use.text for d in demands if not d.is_older for site in d.reach.body}
    folded = {name.lower() for name in named}
    documented = " ".join(
        d.symbol.doc for d in surface.touched if d.symbol.kind == "class" and d.called.lower() in folded
    )
    folded |= {name.lower() for name in names_in(documented) & surface.fresh}
    passed = names_in(goal) | {site.use.text for d in demands for site in d.reach.body if site.use.kind == "keyword"}
    public = {found: surface.path(found) for found in surface.touched if found.symbol.doc and found not in needed}
    chosen = needed | {d: path for d, path in public.items() if not is_private(path) and _is_named(surface, d, folded)}
    old = [symbol.doc for edit in surface.edits for symbol in edit.old_symbols.values() if symbol.doc]
    written = {p.text for p in new_passages(old, [found.symbol.doc for found in chosen], reworded=False)[0]}
    said, room, kept = topic_words(goal), MAX_DOCSTRING_CHARS, []
    for found, path in chosen.items():
        for passage in new_passages([], [found.symbol.doc])[0]:
            parameter = re.match(r"`(\w+)`:", passage.text)
            is_aside = (
                parameter and found.before and parameter[1] in found.before.parameters and parameter[1] not in passed
            )
            words = topic_words(passage.text)
            is_news = passage.text in written and not is_aside and len(words - said) > 1
            is_news = is_news and not _is_history(passage, found)
            defines = found in needed and found.before is None and not words <= said
            if (is_news or defines) and len(passage.text) <= room:
                kept.append(replace(passage, heading=code(path)))
                said |= words
                room -= len(passage.text)
    return kept


def _is_history(passage: Passage, found: Definition) -> bool:
    """A note of an earlier release, which the change only worded anew."""
    added = re.search(r"\b(?:was|were) added\.$|^Added\b", passage.text)
    names = {span[2] for span in CODE_SPAN.finditer(passage.text)} if added else set()
    return bool(names and found.before and names <= names_in(found.before.doc))


def deprecations(surface: Surface, goal: str, told: list[Passage]) -> list[Passage]:
    """Where the goal deprecates, the public definitions that it means. Notes seldom list them, and few are tested."""
    places: dict[str, list[str]] = {}
    said = {(passage.heading, passage.text) for passage in told}
    for found in surface.touched if "deprecat" in goal.lower() else ():
        if _RETIRES.search(found.symbol.doc) and not is_private(path := surface.path(found)):
            for passage in new_passages([found.before.doc] if found.before else [], [found.symbol.doc])[0]:
                if _RETIRES.search(passage.text) and (code(path), passage.text) not in said:
                    places.setdefault(passage.text, []).append(code(path))
    texts = [f"{listed(dict.fromkeys(paths))}: {text}" for text, paths in places.items()]
    fitting = (text for text, size in zip(texts, accumulate(map(len, texts)), strict=True) if size <= MAX_DOCS_CHARS)
    return [Passage(text, heading="What is deprecated", item=True) for text in fitting]


def _is_named(surface: Surface, found: Definition, folded: set[str]) -> bool:
    if found.symbol.kind == "class":
        return any(member.symbol.name.lower() in folded for member in surface.family(found.edit, found.symbol.name))
    is_known = found.before is not None or found.called in surface.fresh
    owner_named = not found.owner or leaf(found.owner).lower() in folded or is_distinctive(found.called)
    return is_known and owner_named and found.called.lower() in folded


def manual(docs: list[Passage], demands: list[Demand], said: str) -> list[Passage]:
    """The sections of the docs that explain a needed name, or speak of something tested that `said` does not."""
    tested = topic_words(" ".join(f"{d.expects.title} {d.expects.doc}" for d in demands if not d.is_older))
    names = {term for demand in demands for need in demand.all_needs for term in need.terms if term.isidentifier()}
    covered = topic_words(said)
    sections = [_opening(list(group)) for _, group in groupby(docs, key=lambda passage: passage.heading)]
    words = [topic_words(" ".join(passage.text for passage in section)) for section in sections]
    room, chosen = MAX_DOCS_CHARS, set[int]()

    def worth(index: int) -> float:
        section, novel = sections[index], words[index] - covered
        heading = section[0].heading
        enough = 1 if names & names_in(heading) else max(2, len(words[index]) / 5)
        if index in chosen or _size(section) > room or len(novel) < enough:
            return 0
        mentioned = {name for name in names & names_in(" ".join(p.text for p in section)) if is_distinctive(name)}
        mentioned |= names & {span[2] for passage in section for span in CODE_SPAN.finditer(passage.text)}
        on_topic = len(words[index] & tested) / math.sqrt(len(words[index]))
        score = 3 * bool(names & names_in(heading)) + bool(mentioned) + len(topic_words(heading) & tested) / 2
        return score + on_topic + len(novel & tested) / 2

    while sections and worth(best := max(range(len(sections)), key=worth)) >= 1.5:
        chosen.add(best)
        room -= _size(sections[best])
        covered |= words[best]
    return [passage for index in sorted(chosen) for passage in sections[index]]


def self_contained(found: list[Passage]) -> list[Passage]:
    """Without those about a table, which is never shown, or about a change that the Dev's workspace never held."""
    kept = [passage for passage in found if not _POINTS_AWAY.search(passage.text)]
    return [
        replace(p, text=_EXAMPLE_ABOVE.sub("", p.text)) if not q.example else p
        for q, p in pairwise([Passage(""), *kept])
    ]


def _opening(section: list[Passage]) -> list[Passage]:
    """As much of a section's beginning as fits, with at least one passage."""
    fitting = (size for size in range(min(len(section), 30), 1, -1) if _size(section[:size]) <= MAX_SECTION_CHARS)
    return section[: next(fitting, 1)]


def _size(section: list[Passage]) -> int:
    return sum(len(passage.text) + len(passage.example) for passage in section)
