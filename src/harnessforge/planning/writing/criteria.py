"""The acceptance criteria: what each new or changed test checks, in words and values."""

import re
from pathlib import PurePosixPath

from harnessforge.disclosure import leaf, names_in
from harnessforge.planning.writing.cases import Case
from harnessforge.planning.writing.expectations import title_of
from harnessforge.planning.writing.facts import Fact, narrated, without
from harnessforge.planning.writing.fairness import Demand
from harnessforge.planning.writing.leaks import Secrets
from harnessforge.planning.writing.messages import quoted, template
from harnessforge.planning.writing.prose import as_sentence, code, listed, sentences, topic_words

MAX_TEXTS = 4
MAX_FACTS = 12
MOST_FACTS, FACTS_IN_ALL = 4, 60
MAX_DOC_CHARS = 600
FEWEST_CASES, MOST_CASES, CASES_IN_ALL = 3, 8, 48
_LEAD = "Hidden tests check the cases below. Where values are given, they are examples: the tests may hold more."
_KEEP_PASSING = "Behaviour that this task does not change stays as it is, and its tests keep passing."


def criteria(demands: list[Demand], secrets: Secrets) -> str:
    """By topic. Tests of which the same can be said share an entry, and one that many classes inherit stands once."""
    new = [demand for demand in demands if not demand.is_older]
    cases = min(MOST_CASES, CASES_IN_ALL // max(1, sum(bool(demand.expects.cases) for demand in new)))
    facts = max(2, min(MOST_FACTS, FACTS_IN_ALL // max(1, sum(bool(demand.expects.facts) for demand in new))))
    topics: dict[str, dict[str, list[str]]] = {}
    seen = set()
    written: dict[object, list[Demand]] = {}
    for demand in new:
        written.setdefault((demand.reach.home, demand.reach.definition or demand.reach.name), []).append(demand)
    for demand, *heirs in written.values():
        title, said = secrets.kept(demand.expects.title), _said(demand, secrets, cases, facts)
        if (title or said) and (title, said) not in seen:
            seen.add((title, said))
            topic = secrets.kept(listed(dict.fromkeys(map(_topic, [demand, *heirs[:3]]))))
            titles = topics.setdefault(topic, {}).setdefault(said, [])
            titles += [] if _repeats(title, secrets.kept(demand.expects.doc)) else [title]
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


def _said(demand: Demand, secrets: Secrets, cases: int, facts: int) -> str:
    expects = demand.expects
    doc = ""
    for sentence in sentences(secrets.kept(expects.doc or expects.comments)):
        if doc and len(doc + sentence) > MAX_DOC_CHARS:
            break
        doc = f"{doc} {sentence}".strip()
    texts = [shown for text in expects.texts if secrets.allows(shown := quoted(template(text)))][:MAX_TEXTS]
    errors = [code(name) for name in expects.errors if secrets.allows(name)]
    wanted = [*([listed(errors)] if errors else []), *([f"the text {listed(texts)}"] if texts else [])]
    revised = [f"{quoted(old)} becomes {quoted(new)}." for old, new in expects.revisions]
    parts = [doc, f"Expects {' with '.join(wanted)}." if wanted else "", *filter(secrets.allows, revised[:MAX_TEXTS])]
    parts.append(narrated([fact for fact in _telling(demand, facts) if secrets.allows(narrated([fact]))]))
    relied = [code(need.subject) for need in demand.needs if need.kind in ("name", "signature")]
    if expects.is_bare and not demand.reach.is_new and relied:
        parts.append(f"As before, now through {listed(dict.fromkeys(relied))}.")
    allowed = [case for case in expects.cases if secrets.allows(code(case.values))]
    # Half of a long table stays hidden, so that answering only the examples fails.
    shown_cases = allowed[: max(FEWEST_CASES, min(cases, (len(allowed) + 1) // 2))]
    return " ".join(filter(None, [*map(as_sentence, parts), _examples(shown_cases, secrets)]))


def _telling(demand: Demand, limit: int) -> list[Fact]:
    """The first facts of a test that says little else, up to one about a new name. Counts are never guessable."""
    expects = demand.expects
    shown = " ".join([*map(quoted, expects.texts), *(new for _, new in expects.revisions)])
    found = without(expects.facts, lambda fact: len(fact.value) > 7 and fact.value.strip("`\"'") in shown)[:MAX_FACTS]
    if counts := [index for index, fact in enumerate(found) if fact.is_count]:
        return found[: counts[-1] + 1]
    terms = {term for need in demand.needs for term in need.terms}
    about = [index for index, fact in enumerate(found[: 2 * limit]) if terms & names_in(fact.subject)]
    enough = 1 if expects.cases else 0 if expects.doc else limit
    return found[: max(enough, about[0] + 1 if about else 0)]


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
