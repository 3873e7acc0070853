"""The opening of a description: the task in one sentence, then each change in upstream's words."""

import math
import re
from collections import Counter
from dataclasses import replace
from textwrap import indent

from harnessforge.disclosure import is_distinctive, leaf, names_in
from harnessforge.planning.writing import description
from harnessforge.planning.writing.fairness import Demand
from harnessforge.planning.writing.leaks import Secrets
from harnessforge.planning.writing.markup import Passage
from harnessforge.planning.writing.notes import Account
from harnessforge.planning.writing.prose import CODE_SPAN, capitalised, code, listed, sentences, topic_words
from harnessforge.planning.writing.surface import Surface, is_private

Change = list[Passage]
"""One entry of the release notes with what stands under it, or a commit's title."""

_VERBS = (
    "accept add allow auto-detect avoid change close convert correct deprecate detect disallow display drop enable"
    " ensure expand expose extend fix forward handle hide honor ignore implement improve include introduce keep make"
    " move pass preserve prevent provide raise reduce refactor remove rename replace resolve respect restore return"
    " revert rework rewrite show speed split stop strip support treat update use validate warn"
)
_ALSO_NOUNS = "close display forward pass return show speed split support use"
"""With an ending, these open a statement more often than an order: "Supported versions ..."."""


def changes(accounts: list[Account], surface: Surface, demands: list[Demand], secrets: Secrets) -> list[Change]:
    """What each commit did, oldest first: its release notes, or else its title."""
    tested = [f"{demand.reach.name} {demand.expects.doc}" for demand in demands]
    around = " ".join([*surface.near_change, *tested, *(f"{d.edit.module} {d.symbol.name}" for d in surface.touched)])
    found = []
    for account in accounts:
        entries = _entries(account.notes)
        entries = [entry for entry in entries if _concerns(entry, around)] or entries
        entries = _entries(description.safe([note for entry in entries for note in entry], secrets))
        title = [Passage(_true_to(account.title, surface))] if account.title and account.source_lines else []
        if title and not entries and not topic_words(account.title) & (topic_words(around) - topic_words(_VERBS)):
            title = [replace(p, example="") for p in account.body[:1] if _concerns([p], around)] or title
        told = entries or _entries(description.safe(title, secrets))
        found += [[replace(passage, commit=account.commit) for passage in entry] for entry in told]
    return _without_reverted(list({change[0].text: change for change in found}.values()))


def _true_to(title: str, surface: Surface) -> str:
    """A title may name a family of definitions by what they start with, which is no name of its own."""
    defined = {leaf(found.symbol.name) for found in surface.touched}

    def mended(span: re.Match[str]) -> str:
        name = leaf(span[2])
        is_stem = name not in defined | surface.start.names and sum(d.startswith(name) for d in defined) > 1
        return f"the {code(span[2] + '…')} family" if is_stem else span[0]

    return CODE_SPAN.sub(mended, title)


def _without_reverted(found: list[Change]) -> list[Change]:
    """A change and the order to revert it cancel out. What else that order's entry says stays."""
    kept: list[Change] = []
    for change in found:
        order, *others = sentences(change[0].text)
        words = topic_words(order) if re.match(r"Revert(?:s|ed)?\b", order) else set()
        shared = [len(words & topic_words(earlier[0].text)) for earlier in kept]
        if not words or 2 * max(shared, default=0) < len(words):
            kept.append(change)
            continue
        del kept[shared.index(max(shared))]
        rest = [replace(change[0], text=" ".join(others)), *change[1:]] if others else change[1:]
        kept += [rest] if rest else []
    return kept


def _entries(notes: list[Passage]) -> list[Change]:
    entries: list[Change] = []
    for note in notes:
        head = entries[-1][0] if entries else None
        if head and head.heading == note.heading and (note.indent > head.indent or not head.item):
            entries[-1].append(note)
        else:
            entries.append([note])
    return entries


def _concerns(entry: Change, around: str) -> bool:
    """Whether a note is about the source at all. A release also reports on its packaging and its docs."""
    text = " ".join(passage.text for passage in entry)
    words = topic_words(text) - topic_words(_VERBS)
    named = {name for span in CODE_SPAN.finditer(text) for name in names_in(span[2])}
    return 2 * len(named & names_in(around)) > len(named) or 2 * len(words & topic_words(around)) >= len(words)


def headline(accounts: list[Account], found: list[Change], demands: list[Demand], secrets: Secrets) -> str:
    """The title of the largest commit. For a release, which has none, the note that most tests are about."""
    about = [topic_words(f"{d.reach.name} {' '.join(need.subject for need in d.needs)}") for d in demands]

    def weight(text: str) -> float:
        words = topic_words(text)
        return sum(len(words & tested) for tested in about) / math.sqrt(len(words) or 1)

    main = max(accounts, key=lambda account: account.source_lines, default=None)
    told = topic_words(" ".join(change[0].text for change in found)).union(*about) - topic_words(_VERBS)
    titles = [main.title] if main and not tells_how(main) and topic_words(main.title) & told else []
    own = {note.text for note in main.notes} if main else set()
    found = [change for change in found if change[0].text in own] or found
    notes = sorted((sentences(change[0].text)[0] for change in found), key=weight, reverse=True)
    candidates = (secrets.kept(text) for text in [*titles, *notes, *(demand.expects.title for demand in demands)])
    title = next(iter(sentences(next(filter(None, candidates), ""))), "Meet the acceptance criteria").rstrip(".:")
    return capitalised(_imperative(title)) or title


def goal(title: str, found: list[Change], demands: list[Demand], project: str) -> str:
    if not found:
        named = dict.fromkeys(code(n.subject) for demand in demands for n in demand.all_needs if n.kind == "name")
        addition = f"add {listed(list(named)[:5])}, and to " if named else ""
        return f"Your task is to {addition}make {project} meet the acceptance criteria below."
    if len(found) > 1:
        items = (
            f"{n}. {indent(description.paragraphs(c), ' ' * len(f'{n}. ')).lstrip()}" for n, c in enumerate(found, 1)
        )
        return "\n\n".join([f"Your task is to make these changes to {project}:", *items])
    first, *rest = found[0]
    if order := _imperative(first.text):
        return description.paragraphs([replace(first, text=f"Your task is to {order}"), *rest])
    if not rest and first.text.rstrip(".") == title and (order := _as_addition(first.text, demands)):
        return f"Your task is to {order}."
    order = _imperative(title) or f"change {project} so that it behaves as described below"
    return f"Your task is to {order}.\n\n{description.paragraphs(found[0])}"


def change_of(demand: Demand, found: list[Change], accounts: list[Account]) -> int:
    """The place in `found` of the change that a test is about; past its end for none.

    It is one of the commit that wrote most of the test. If that commit lists none, they must have words in common.
    """
    reach = demand.reach
    author, _ = _author(demand, accounts)
    own = [n for n, change in enumerate(found) if author and change[0].commit == author.commit]
    named = [reach.name, reach.file.stem, demand.expects.doc, *(need.subject for need in demand.needs)]
    words = topic_words(" ".join([*named, *(site.use.text for site in reach.body if site.is_written)]))
    said = {n: topic_words(" ".join(passage.text for passage in found[n])) for n in own or range(len(found))}
    spread = Counter(word for told in said.values() for word in told)
    shared = {n: sum(1 / spread[word] for word in words & told) for n, told in said.items()}
    if not any(word.startswith(("warn", "deprecat")) for word in words):
        shared = {n: weight / 4 if "deprecat" in said[n] else weight for n, weight in shared.items()}
    best = max(shared, key=shared.__getitem__, default=len(found))
    return best if own or shared.get(best, 0) >= 2 else len(found)


def _author(demand: Demand, accounts: list[Account]) -> tuple[Account | None, bool]:
    """The commit that wrote most of a test, and whether that is more than lines which any test may have."""
    parts = [demand.reach.own] if demand.reach.changed else demand.reach.parts
    lines = {p.file.edit.lines[n - 1].strip() for p in parts for n in p.lines & p.file.edit.added}
    author = max(accounts, key=lambda account: sum(map(len, lines & account.test_lines)), default=None)
    return author, author is not None and 2 * sum(map(len, lines & author.test_lines)) > sum(map(len, lines))


def is_surely_about(demand: Demand, found: list[Change], place: int, accounts: list[Account]) -> bool:
    """Unless a test's commit made this change and no other, a shared word or two do not tell that it is for it."""
    author, is_sure = _author(demand, accounts)
    if author and is_sure and [n for n, change in enumerate(found) if change[0].commit == author.commit] == [place]:
        return True
    told = " ".join(passage.text for passage in found[place])
    is_named = any(leaf(need.subject) in names_in(told) for need in demand.needs)
    return is_named or 3 * len(demand.topics & topic_words(told)) > 2 * len(demand.topics)


def without_idle(found: list[Change], accounts: list[Account], demands: list[Demand]) -> list[Change]:
    """A commit's mere title is too little to work from, unless a graded test is about it."""
    titles = {account.commit for account in accounts if not account.notes}
    tested = {change_of(demand, found, accounts) for demand in demands if not demand.is_older}
    needed = {leaf(need.subject) for demand in demands for need in demand.all_needs}
    kept = [
        change
        for n, change in enumerate(found)
        if n in tested or change[0].commit not in titles or needed & names_in(change[0].text)
    ]
    return kept or found


def leaves_out(told: str, demand: Demand) -> bool:
    """Whether a new or changed test is about something that the goal does not speak of."""
    if demand.is_older or any(leaf(need.subject) in names_in(told) for need in demand.needs):
        return False
    return 2 * len(demand.topics & topic_words(told)) < len(demand.topics)


def _imperative(text: str) -> str:
    """A sentence that starts with a verb, as an order. Empty for any other."""
    word, _, rest = text.partition(" ")
    stem = {"made": "make", "kept": "keep", "adding": "add"}.get(word.lower(), word.lower())
    verb = next((v for v in _VERBS.split() if re.fullmatch(rf"{v}(?:{v[-1]}?ed|d|e?s)?", stem)), "")
    is_noun = re.match(r"(?:of|for|is|are|was|can|now)\b", rest) or (stem != verb and verb in _ALSO_NOUNS.split())
    return f"{verb} {rest}" if verb and rest and not is_noun else ""


def _as_addition(title: str, demands: list[Demand]) -> str:
    """A title that only names something new, as an order."""
    names = {leaf(need.subject) for demand in demands for need in demand.all_needs if need.kind == "name"}
    return f"add {title.rstrip('.')}" if (span := CODE_SPAN.match(title)) and leaf(span[2]) in names else ""


def tells_how(account: Account) -> bool:
    """Whether a commit's title is about the solution, where its notes are about the behaviour."""
    title, noted = account.title, names_in(" ".join(note.text for note in account.notes))
    named = set(filter(is_distinctive, names_in(title)))
    return any(map(is_private, named - noted)) or (
        bool(noted) and bool(named - noted or re.match(r"(?i)refactor|rework|split|extract|move|use|change", title))
    )
