"""The acceptance criteria: what each new or changed test checks, in words and values."""

import re
from collections import defaultdict
from itertools import accumulate
from pathlib import PurePosixPath

from harnessforge.disclosure import leaf
from harnessforge.planning.writing.cases import Case
from harnessforge.planning.writing.expectations import is_telling, title_of
from harnessforge.planning.writing.facts import Fact, narrated, without
from harnessforge.planning.writing.fairness import Demand
from harnessforge.planning.writing.glossary import Glossary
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
    """By topic. Tests of which the same can be said share an entry. `changed` names the definitions that change."""
    groups = _by_definition([demand for demand in demands if not demand.is_older])
    cases = min(MOST_CASES, CASES_IN_ALL // max(1, sum(bool(group[0].expects.cases) for group in groups)))
    facts = max(1, min(MOST_FACTS, FACTS_IN_ALL // max(1, sum(bool(group[0].expects.facts) for group in groups))))
    topics: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
    seen = set()
    for demand, *heirs in groups:
        title = secrets.kept(demand.expects.title)
        topic = secrets.kept(listed(dict.fromkeys(map(_topic, [demand, *heirs[:3]]))))
        said = _said(demand, secrets, cases, _telling(demand, facts, changed))
        if (title or said) and (title, said or topic) not in seen:
            seen.add((title, said or topic))
            titles = topics[topic].setdefault(said, [])
            titles += [] if _repeats(title, secrets.behaviour(demand.expects.doc)) else [title]
    for demand in demands:
        if base := demand.reach.newly_inherited_from:
            topics[secrets.kept(_topic(demand))][f"The existing cases of {code(base)} hold here too."] = []
    listings = {topic: "\n".join(filter(None, map(_entry, e.values(), e))) for topic, e in topics.items()}
    listings = {topic: text for topic, text in listings.items() if text}
    blocks = [(f"{topic or 'Other'}:\n\n" if len(listings) > 1 else "") + text for topic, text in listings.items()]
    return "\n\n".join([_LEAD, *blocks, _KEEP_PASSING]) if blocks else _KEEP_PASSING


def _by_definition(demands: list[Demand]) -> list[list[Demand]]:
    """In the order of their files. A test that many classes inherit is one group."""
    groups: defaultdict[object, list[Demand]] = defaultdict(list)
    for demand in sorted(demands, key=lambda demand: (demand.reach.file.edit.path, demand.reach.line)):
        groups[demand.reach.home, demand.reach.definition or demand.reach.name].append(demand)
    return list(groups.values())


def _topic(demand: Demand) -> str:
    """The test's class, or else its file, or else its folder."""
    path = PurePosixPath(demand.reach.file.edit.path)
    stem = "" if re.search(r"\d{2}$|^tests?$", demand.reach.file.stem) else demand.reach.file.stem
    return title_of(leaf(demand.reach.name.rpartition(".")[0]) or stem or path.parent.name, set())


def _repeats(title: str, doc: str) -> bool:
    words = topic_words(title)
    return not title or (bool(doc) and 3 * len(words & topic_words(doc)) > 2 * len(words))


def _entry(titles: list[str], said: str) -> str:
    """A short name with nothing to add says nothing, unless several list the operations that must work."""
    telling = list(filter(is_telling, titles))
    if not said and len(titles) - len(telling) < 2 and not (titles := telling):
        return ""
    first, *rest = dict.fromkeys(titles or [""])
    head = "; ".join([first, *(t[0].lower() + t[1:] if t[:2].istitle() else t for t in rest)])
    return "- " + " ".join(filter(None, (as_sentence(head), said)))


def _said(demand: Demand, secrets: Secrets, cases: int, facts: list[Fact]) -> str:
    expects, glossary = demand.expects, Glossary(demand.reach)
    revised = [f"{quoted(old)} becomes {quoted(new)}." for old, new in expects.revisions]
    relied = [code(need.subject) for need in demand.needs if need.kind in ("name", "renamed", "signature")]
    only_relies = relied and expects.is_bare and not demand.reach.is_new
    rows = (case._replace(values=glossary.by_base(case.values)) for case in expects.cases)
    allowed = [case for case in rows if secrets.allows(code(case.values)) and glossary.is_clear(case.values)]
    # Half of a long table stays hidden, so that answering only the examples fails.
    shown = allowed[: max(FEWEST_CASES, min(cases, (len(allowed) + 1) // 2))]
    if not any(fact.is_count for fact in facts):
        facts = [fact for n, fact in enumerate(facts) if glossary.is_clear(narrated(facts[: n + 1]))]
    facts = [fact for fact in facts if secrets.allows(narrated([fact])) and (shown or not expects.cases)]
    steps = [] if facts else list(filter(glossary.is_clear, expects.steps))
    checks = [_outcome(demand, secrets, steps), *filter(secrets.allows, revised[:MAX_TEXTS]), narrated(facts)]
    defined = glossary.explained(" ".join([narrated(facts), *(case.values for case in shown)]))
    remarks = " ".join(case.remark for case in shown)
    comments = " ".join(part for part in sentences(expects.comments) if part.rstrip(".") not in remarks)
    parts = [
        _opening(secrets.behaviour(expects.doc or comments)),
        defined if secrets.allows(defined) else "",
        *checks,
        f"As before, now through {listed(dict.fromkeys(relied))}." if only_relies else "",
    ]
    return " ".join(filter(None, [*map(as_sentence, parts), _examples(shown, secrets)]))


def _opening(text: str) -> str:
    """As many whole sentences as fit, and at least one."""
    openings = list(accumulate(sentences(text), lambda before, sentence: f"{before} {sentence}"))
    return next((part for part in reversed(openings) if len(part) <= MAX_DOC_CHARS), "".join(openings[:1]))


def _outcome(demand: Demand, secrets: Secrets, steps: list[str]) -> str:
    """The errors and texts that a test expects, after the step that passes a new parameter."""
    expects = demand.expects
    columns = {column for case in expects.cases for column in case.columns}
    whole = (text for text in expects.texts if columns.isdisjoint(re.findall(r"\{(\w+)[!}]", text)))
    texts = list(filter(secrets.allows, map(quoted, whole)))[:MAX_TEXTS]
    errors = [code(name) for name in expects.errors if secrets.allows(name)]
    wanted = [*([listed(errors)] if errors else []), *([f"the text {listed(texts)}"] if texts else [])]
    keywords = {f"{term}=" for need in demand.needs if need.kind == "signature" for term in need.terms}
    passing = (code(step) for step in steps if any(word in step for word in keywords))
    given = next(filter(secrets.allows, passing), "")
    return f"{f'Given {given}, expects' if given else 'Expects'} {' with '.join(wanted)}." if wanted else ""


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
    remarks = [secrets.behaviour(case.remark).rstrip(".") for case in cases]
    if (
        cases
        and not any(remarks)
        and all(len(case.columns) == 1 for case in cases)
        and sum(len(case.values) for case in cases) < 120
    ):
        return f"For example with {listed(code(case.values) for case in cases)}."
    rows = (f"\n  - {code(c.values)}{f' ({r})' if r else ''}" for c, r in zip(cases, remarks, strict=True))
    return "For example:" + "".join(rows) if cases else ""
