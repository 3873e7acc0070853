"""Picks, from the docstrings and docs that a change wrote, the passages that say how it must behave."""

import re
from dataclasses import replace

from harnessforge.disclosure import is_distinctive, leaf, names_in
from harnessforge.planning.writing.fairness import Demand
from harnessforge.planning.writing.markup import Passage
from harnessforge.planning.writing.notes import new_passages
from harnessforge.planning.writing.prose import code, topic_words
from harnessforge.planning.writing.surface import Definition, Surface, is_private

MAX_DOCSTRING_CHARS = 4500
MAX_DOCS_CHARS = 3000
MAX_PASSAGE_CHARS = 900


def docstrings(surface: Surface, demands: list[Demand], goal: str) -> list[Passage]:
    """What the change wrote on the definitions that the tests need, then on public ones that they or the goal name."""
    needed = {need.definition: need.subject for demand in demands for need in demand.all_needs if need.definition}
    named = names_in(goal) | {site.use.text for d in demands if not d.is_older for site in d.reach.body}
    folded = {name.lower() for name in named}
    old = [symbol.doc for edit in surface.edits for symbol in edit.old_symbols.values() if symbol.doc]
    related = {
        found: surface.path(found)
        for found in surface.touched
        if found.symbol.doc and not is_private(surface.path(found)) and _is_named(surface, found, folded)
    }
    chosen = {d: path for d, path in needed.items() if d.symbol.doc} | {
        d: p for d, p in related.items() if d not in needed
    }
    written = {passage.text for passage in new_passages(old, [found.symbol.doc for found in chosen])[0]}
    found_passages = []
    for found, path in chosen.items():
        for passage in new_passages([], [found.symbol.doc])[0]:
            if passage.text in written or found.before is None and found in needed:
                found_passages.append(replace(passage, heading=code(path)))
                written.discard(passage.text)
    return _within(found_passages, MAX_DOCSTRING_CHARS)


def _is_named(surface: Surface, found: Definition, folded: set[str]) -> bool:
    if found.symbol.kind == "class":
        family = surface.heirs(Definition(found.edit, found.symbol._replace(name=f"{found.symbol.name}.")))
        return any(member.symbol.name.lower() in folded for member in (found, *family))
    return found.called.lower() in folded and (not found.owner or leaf(found.owner).lower() in folded)


def manual(docs: list[Passage], demands: list[Demand], said: str) -> list[Passage]:
    """The passages of the docs that explain a needed name, or speak of something tested that `said` does not."""
    tested = topic_words(" ".join(f"{d.expects.title} {d.expects.doc}" for d in demands if not d.is_older))
    names = {term for demand in demands for need in demand.all_needs for term in need.terms if term.isidentifier()}
    covered, heard = topic_words(said), set[str]()
    chosen: list[int] = []
    room = MAX_DOCS_CHARS
    words = [topic_words(passage.text) for passage in docs]

    def about(index: int) -> set[str]:
        found = names_in(docs[index].heading) | names_in(" ".join(re.findall(r"`[^`]+`", docs[index].text)))
        return {name for name in names & found if is_distinctive(name) or name in docs[index].heading}

    def worth(index: int) -> float:
        novel = words[index] - covered
        if len(docs[index].text) > min(room, MAX_PASSAGE_CHARS) or len(novel) < max(3, len(words[index]) / 3):
            return 0
        return 3 * len(about(index) - heard) + bool(about(index)) + len(novel & tested)

    while (best := max((n for n in range(len(docs)) if n not in chosen), key=worth, default=None)) is not None:
        if not worth(best):
            break
        chosen.append(best)
        room -= len(docs[best].text) + len(docs[best].example) // 2
        covered |= words[best]
        heard |= about(best)
    return [docs[index] for index in sorted(chosen)]


def _within(found: list[Passage], room: int) -> list[Passage]:
    kept = []
    for passage in found:
        if len(passage.text) <= room:
            kept.append(passage)
            room -= len(passage.text)
    return kept
