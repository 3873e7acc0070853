"""Lays out the acceptance criteria: under each change, the worked cases of its tests."""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate, groupby
from pathlib import PurePosixPath

from harnessforge.disclosure import fenced, leaf
from harnessforge.planning.writing.cases import Case, Given
from harnessforge.planning.writing.choosing import Choice
from harnessforge.planning.writing.conditions import WORDING, filters_by_wording
from harnessforge.planning.writing.expectations import title_of
from harnessforge.planning.writing.fairness import Demand
from harnessforge.planning.writing.leaks import Secrets
from harnessforge.planning.writing.prose import as_sentence, code, listed, sentences, topic_words

MAX_DOC_CHARS = 300
MAX_STALE = 25
LEAD = "Hidden tests check the cases below."
_HOW_TO_READ = (
    "Each is given in short form: its steps, then after `expect` what must hold."
    " They are examples, and the behaviour must hold for other inputs too."
    " Helpers that are not defined here are those of the existing tests."
    " Where a case disagrees with the text above or with an existing test, the case holds."
)
_KEEP_PASSING = "Behaviour that this task does not change stays as it is, and its tests keep passing."
_MAY_FAIL = " An existing test that relies on behaviour which it does change may fail."
_STALE = "These existing tests are rewritten or dropped, whole or in part, so they may or may not keep passing"
_NO_WORK = "Their set-up changes as follows. This asks for no work: they only have to keep passing with it."


def criteria(
    choice: Choice,
    secrets: Secrets,
    heading_of: Callable[[Case], tuple[int, str]],
    stale: list[str],
    conditions: list[str],
) -> str:
    """`heading_of` gives the number and the title of a case's change. A helper stands before its first use."""
    cases = sorted((case for case in choice.stated if case.text), key=heading_of)
    blocks: list[str] = []
    places = {(case.reach.own.file.edit.path, min(case.reach.own.lines)) for case in cases if case.reach.own.is_test}
    told = {given for case in choice.stated for given in case.givens if given.place in places}
    for (_, heading), of_change in groupby(cases, key=heading_of):
        topics = [(topic, list(found)) for topic, found in groupby(of_change, key=lambda case: _topic(case, secrets))]
        said = []
        for topic, found in topics:
            entries = list(_entries(found, told, secrets))
            said += [f"{'####' if heading else '###'} {topic or 'Other'}"] * (
                bool(entries) and len(topics) > 1
            ) + entries
        blocks += [f"### {heading}"] * bool(heading and said) + said
    if older := list(_entries([c for c in choice.stated if not c.text and c not in choice.guards], told, secrets)):
        blocks += ["### Existing tests", "These keep their code, and must pass with what follows.", *older]
    if passing := list(_entries(choice.guards, told, secrets)):
        blocks += ["### Tests that pass already", _NO_WORK, *passing]
    if conditions:
        blocks += ["### How the tests are run", "The hidden tests run with these changes to their set-up.", *conditions]
    blocks += [WORDING] * filters_by_wording("\n".join(blocks))
    lead = [f"{LEAD} {_HOW_TO_READ}"] if blocks else []
    return "\n\n".join([*lead, *blocks, _KEEP_PASSING + _MAY_FAIL + _stale(stale, secrets)])


def _stale(names: list[str], secrets: Secrets) -> str:
    shown = [code(name) for name in names if secrets.allows(name)][:MAX_STALE]
    more = [f"{len(names) - len(shown)} more"] * (len(names) > len(shown))
    return f" {_STALE}: {listed([*shown, *more])}." if shown else ""


def _entries(cases: list[Case], told: set[Given], secrets: Secrets) -> Iterator[str]:
    givens = sorted({given for case in cases for given in case.givens} - told, key=lambda given: given.place)
    told.update(givens)
    modules = {given.place[0] for given in told if given.is_module}
    givens = [given for given in givens if given.is_module or given.place[0] not in modules]
    if givens:
        yield f"Set-up, from here on:\n{fenced(_merged(givens))}"
    bases = (demand.reach.newly_inherited_from for case in cases for demand in case.demands)
    yield from (f"The existing cases of {code(base)} hold here too." for base in dict.fromkeys(bases) if base)
    for case in cases:
        if case.text:
            yield f"{_caption(case, secrets)}\n{fenced(case.text)}".lstrip()


def _merged(givens: list[Given]) -> str:
    """The members of one class stand under one header."""
    lines: list[str] = []
    owner = ""
    for given in givens:
        head, _, rest = given.text.partition("\n")
        name = found[1] if (found := re.match(r"class (\w+)", head)) else ""
        lines.append(rest if name and name == owner and head == f"class {name}:" else given.text)
        owner = name
    return "\n".join(lines)


def _caption(case: Case, secrets: Secrets) -> str:
    expects = case.demands[0].expects
    title, doc = secrets.kept(expects.title), _opening(secrets.behaviour(expects.doc))
    words = topic_words(title)
    is_repeated = 3 * len(words & topic_words(doc)) > 2 * len(words)
    if case.is_revision and not case.reach.own.is_test:
        return "The existing tests change:"
    if case.is_revision:
        return f"{as_sentence(doc)} The existing test {code(case.reach.name.strip())} changes:".lstrip()
    replaces = "" if case.reach.is_new else f"This replaces the existing test {code(case.reach.name.strip())}"
    return " ".join(as_sentence(part) for part in ("" if is_repeated or replaces else title, doc, replaces) if part)


def _topic(case: Case, secrets: Secrets) -> str:
    return secrets.kept(listed(dict.fromkeys(map(_home, case.demands[:4]))))


def _home(demand: Demand) -> str:
    """The test's class, or else its file, or else its folder."""
    reach = demand.reach
    stem = "" if re.search(r"\d{2}$|^(?:tests?|lib|mod|index)$", reach.file.stem) else reach.file.stem
    owner = "" if " " in reach.name else leaf(reach.name.rpartition(".")[0])
    name = owner if owner not in ("", "test", "tests") else stem or PurePosixPath(reach.file.edit.path).parent.name
    return title_of(name.removesuffix("_test"), set())


def _opening(text: str) -> str:
    """As many whole sentences as fit, and at least one."""
    openings = list(accumulate(sentences(text), lambda before, sentence: f"{before} {sentence}"))
    return next((part for part in reversed(openings) if len(part) <= MAX_DOC_CHARS), "".join(openings[:1]))
