"""The acceptance criteria: what each new or changed test checks, in words and values."""

import re
from pathlib import PurePosixPath

from harnessforge.disclosure import leaf
from harnessforge.planning.writing.cases import Case
from harnessforge.planning.writing.expectations import title_of
from harnessforge.planning.writing.facts import Fact, narrated, without
from harnessforge.planning.writing.fairness import Demand
from harnessforge.planning.writing.leaks import Secrets
from harnessforge.planning.writing.messages import quoted
from harnessforge.planning.writing.prose import as_sentence, code, listed, sentences, topic_words

MAX_TEXTS = 4
MAX_FACTS = 12
MOST_FACTS, FACTS_IN_ALL = 4, 100
MAX_DOC_CHARS = 600
FEWEST_CASES, MOST_CASES, CASES_IN_ALL = 3, 8, 48
_LEAD = "Hidden tests check the cases below. Where values are given, they are examples: the tests may hold more."
_KEEP_PASSING = "Behaviour that this task does not change stays as it is, and its tests keep passing."


def criteria(demands: list[Demand], secrets: Secrets, changed: set[str]) -> str:
    """By topic. Tests of which the same can be said share an entry, and one that many classes inherit stands once.

    `changed` holds the names of the definitions that change.
    """
    written: dict[object, list[Demand]] = {}
    for demand in sorted(demands, key=lambda d: (d.reach.file.edit.path, d.reach.line)):
        if not demand.is_older:
            written.setdefault((demand.reach.home, demand.reach.definition or demand.reach.name), []).append(demand)
    new = [group[0] for group in written.values()]
    cases = min(MOST_CASES, CASES_IN_ALL // max(1, sum(bool(demand.expects.cases) for demand in new)))
    facts = max(1, min(MOST_FACTS, FACTS_IN_ALL // max(1, sum(bool(demand.expects.facts) for demand in new))))
    topics: dict[str, dict[str, list[str]]] = {}
    seen = set()
    for demand, *heirs in written.values():
        title, said = (
            secrets.kept(demand.expects.title),
            _said(demand, secrets, cases, _telling(demand, facts, changed)),
        )
        if (title or said) and (title, said, "" if said else _topic(demand)) not in seen:
            seen.add((title, said, "" if said else _topic(demand)))
            topic = secrets.kept(listed(dict.fromkeys(map(_topic, [demand, *heirs[:3]]))))
            titles = topics.setdefault(topic, {}).setdefault(said, [])
            titles += [] if _repeats(title, secrets.kept(demand.expects.doc)) else [title]
    for demand in demands:
        if base := demand.reach.newly_inherited_from:
            topics.setdefault(secrets.kept(_topic(demand)), {})[
                f"The existing cases of {code(base)} hold here too."
            ] = []
    blocks = [
        (f"{topic or 'Other'}:\n\n" if len(topics) > 1 else "") + "\n".join(map(_entry, entries.values(), entries))
        for topic, entries in topics.items()
    ]
    return "\n\n".join([_LEAD, *blocks, _KEEP_PASSING]) if blocks else _KEEP_PASSING


def _topic(demand: Demand) -> str:
    """The test's class, or else its file, or else its folder."""
    path = PurePosixPath(demand.reach.file.edit.path)
    stem = "" if re.search(r"\d{2}$|^tests?$", demand.reach.file.stem) else demand.reach.file.stem
    return title_of(leaf(demand.reach.name.rpartition(".")[0]) or stem or path.parent.name, set())


def _repeats(title: str, doc: str) -> bool:
    words = topic_words(title)
    return not title or (bool(doc) and 3 * len(words & topic_words(doc)) > 2 * len(words))


def _entry(titles: list[str], said: str) -> str:
    first, *rest = dict.fromkeys(titles or [""])
    head = "; ".join([first, *(t[0].lower() + t[1:] if t[:2].istitle() else t for t in rest)])
    return "- " + " ".join(filter(None, (as_sentence(head), said)))


def _said(demand: Demand, secrets: Secrets, cases: int, facts: list[Fact]) -> str:
    expects = demand.expects
    doc = ""
    for sentence in sentences(secrets.kept(expects.doc or expects.comments)):
        if doc and len(doc + sentence) > MAX_DOC_CHARS:
            break
        doc = f"{doc} {sentence}".strip()
    texts = [shown for text in expects.texts if secrets.allows(shown := quoted(text))][:MAX_TEXTS]
    errors = [code(name) for name in expects.errors if secrets.allows(name)]
    wanted = [*([listed(errors)] if errors else []), *([f"the text {listed(texts)}"] if texts else [])]
    revised = [f"{quoted(old)} becomes {quoted(new)}." for old, new in expects.revisions]
    keywords = {f"{term}=" for need in demand.needs if need.kind == "signature" for term in need.terms}
    given = [
        code(step) for step in expects.steps if any(word in step for word in keywords) and secrets.allows(code(step))
    ]
    opening = f"Given {given[0]}, expects" if given and not facts else "Expects"
    parts = [doc, f"{opening} {' with '.join(wanted)}." if wanted else "", *filter(secrets.allows, revised[:MAX_TEXTS])]
    parts.append(narrated([fact for fact in facts if secrets.allows(narrated([fact]))]))
    relied = [code(need.subject) for need in demand.needs if need.kind in ("name", "renamed", "signature")]
    if expects.is_bare and not demand.reach.is_new and relied:
        parts.append(f"As before, now through {listed(dict.fromkeys(relied))}.")
    allowed = [case for case in expects.cases if secrets.allows(code(case.values))]
    # Half of a long table stays hidden, so that answering only the examples fails.
    shown_cases = allowed[: max(FEWEST_CASES, min(cases, (len(allowed) + 1) // 2))]
    return " ".join(filter(None, [*map(as_sentence, parts), _examples(shown_cases, secrets)]))


def _telling(demand: Demand, limit: int, changed: set[str]) -> list[Fact]:
    """The first facts of a test that says little else, up to one about a new name. Counts are never guessable.

    A number or a truth value says nothing without the test's data, unless it comes from something that changes.
    """
    expects = demand.expects
    shown = " ".join([*map(quoted, expects.texts), *(new for _, new in expects.revisions)])
    found = without(expects.facts, lambda fact: len(fact.value) > 7 and fact.value.strip("`\"'") in shown)[:MAX_FACTS]
    if counts := [index for index, fact in enumerate(found) if fact.is_count]:
        return found[: counts[-1] + 1]
    terms = {name for need in demand.needs if need.kind != "message" for name in (leaf(need.subject), *need.terms)}
    about = [index for index, fact in enumerate(found[: 2 * MOST_FACTS]) if terms & fact.names]
    if about:
        return found[: max(about[0] + 1, 1 if expects.cases or expects.doc else limit)]
    if limit < MOST_FACTS:
        found = [fact for fact in found if "{" in fact.value and not fact.value.startswith('`f"')]
    elif demand.reach.is_new and not expects.cases:
        found = without(found, lambda fact: not (changed & fact.names or fact.speaks_for_itself))
    return found[: 1 if expects.cases else 0 if expects.doc else limit]


def _examples(cases: list[Case], secrets: Secrets) -> str:
    remarks = [secrets.kept(case.remark).rstrip(".") for case in cases]
    if (
        cases
        and not any(remarks)
        and all(len(case.columns) == 1 for case in cases)
        and sum(len(case.values) for case in cases) < 120
    ):
        return f"For example with {listed(code(case.values) for case in cases)}."
    rows = (f"\n  - {code(c.values)}{f' ({r})' if r else ''}" for c, r in zip(cases, remarks, strict=True))
    return "For example:" + "".join(rows) if cases else ""
