"""Decides, for each target test, what the Dev must be told, or that the test cannot fairly be graded."""

from collections.abc import Sequence
from dataclasses import dataclass

from harnessforge.disclosure import leaf
from harnessforge.planning.writing.expectations import Expectation, expectation, is_asserted
from harnessforge.planning.writing.messages import Messages, is_key
from harnessforge.planning.writing.needs import Need, named_needs
from harnessforge.planning.writing.prose import code, topic_words
from harnessforge.planning.writing.reach import Reach, Suite
from harnessforge.planning.writing.surface import Surface
from harnessforge.planning.writing.testcode import Site
from harnessforge.planning.writing.usage import Usage

_EMPTY_WORDS = "basic simple issue bug regression case misc other works ok example foo bar gh pr ticket all main"


@dataclass
class Demand:
    """What one test, with all its cases, asks of the source."""

    tests: list[str]
    reach: Reach
    expects: Expectation
    needs: list[Need]
    on_load: list[Need]
    """What its module needs in order to load at all."""
    is_older: bool
    """An unchanged test, which fails at the start only through its module or a helper."""

    @property
    def all_needs(self) -> list[Need]:
        return [*self.on_load, *self.needs]

    @property
    def topics(self) -> set[str]:
        """The words of its name that mean something."""
        return topic_words(self.expects.title) - topic_words(_EMPTY_WORDS)


def demands(surface: Surface, suite: Suite, targets: Sequence[str], older: Sequence[str]) -> list[Demand]:
    cases: dict[tuple[str, str], list[str]] = {}
    for test in targets:
        cases.setdefault(surface.ecosystem.locate_test(test), []).append(test)
    messages, known, only_unloadable = Messages(surface), surface.start.names | surface.fresh, set(older)
    on_load: dict[str, list[Need]] = {}
    found = []
    for (path, _), tests in cases.items():
        reach = suite.reach(tests[0])
        if path not in on_load:
            on_load[path] = [need for need in _needs(surface, messages, reach.on_load) if need.kind != "internal"]
        own = _needs(surface, messages, [*reach.body, *reach.support], reach.on_load)
        expects = expectation(reach, known)
        own += [Need("error", name, code(name), (name,)) for name in expects.errors if name in messages.raised]
        is_older = not reach.changed and not reach.has_new_support
        is_older |= only_unloadable.issuperset(tests) and not (reach.changed and reach.own.is_test)
        found.append(Demand(tests, reach, expects, own, on_load[path], is_older))
    return found


def _needs(surface: Surface, messages: Messages, sites: list[Site], loaded: Sequence[Site] = ()) -> list[Need]:
    names = {site.use.text for site in sites}
    names |= {name for file in {site.file for site in sites} for name, alias in file.aliases if alias in names}
    imports = [site for site in loaded if site.use.kind == "import" and leaf(site.use.text) in names]
    files = {site.file.edit.path for site in sites}
    found = [n for n in named_needs(surface, Usage([*sites, *imports], surface)) if _is_in_sight(surface, n, files)]
    for site in sites:
        if site.use.kind == "string" and site.is_written:
            read = messages.key_read(site.use.text, names) if is_key(site.use.text, site.line) else []
            found += read or messages.needs(site.use.text, is_asserted(site))
        elif site.use.kind in ("attribute", "keyword") and site.use.text in surface.fresh:
            found += [need for need in messages.needs(site.use.text, False) if need.kind == "key"]
    return found


def _is_in_sight(surface: Surface, need: Need, test_files: set[str]) -> bool:
    """A private definition that a test cannot reach only shares its name with what the test uses."""
    found = need.definition
    if found is None or found.symbol.public:
        return True
    return any(surface.ecosystem.sees_private(path, found.edit.path) for path in test_files)


def sealed_tests(surface: Surface, found: list[Demand], guards: Sequence[str], announced: set[str]) -> dict[str, str]:
    """The tests, guards too, that compile only with a private detail. They go if a third of the new ones remain."""
    ecosystem, pinned = surface.ecosystem, {}
    for demand in found if surface.compiled else ():
        for need in demand.on_load:
            if need.private and leaf(need.subject) not in announced:
                pinned[demand.reach.file.edit.path] = need.subject
    sealed = {
        test: f"is compiled with tests that pin the private detail {subject}"
        for path, subject in pinned.items()
        for test in (*guards, *(test for demand in found for test in demand.tests))
        if ecosystem.compiled_with(ecosystem.locate_test(test)[0], path)
    }
    new = [demand.tests[0] for demand in found if not demand.is_older]
    return sealed if new and 3 * sum(test not in sealed for test in new) >= len(new) else {}


def unfair_tests(found: list[Demand], announced: set[str]) -> dict[str, str]:
    """The tests to stop grading, each with its reason.

    A test that pins a private detail goes, unless the detail is new and has to be told anyway: its module imports it
    on loading, or upstream's notes name it (`announced`).
    """
    if all(map(_needs_only_a_rename, found)):
        return {test: "needs only a new name for existing code" for demand in found for test in demand.tests}
    told = {need.subject for demand in found for need in demand.on_load}
    unfair: dict[str, str] = {}
    for demand in found:
        pinned = [n for n in demand.needs if n.private and n.subject not in told]
        if pinned := [n for n in pinned if n.kind == "internal" or leaf(n.subject) not in announced]:
            unfair |= dict.fromkeys(demand.tests, f"pins the private detail {pinned[0].subject}")
    return unfair


def orphans(found: list[Demand], ungraded: dict[str, str]) -> dict[str, str]:
    """Older tests go with the last new one: alone, they would grade next to nothing."""
    new = [test for demand in found if not demand.is_older for test in demand.tests]
    if new and all(test in ungraded for test in new):
        return {test: "is an older test, and no new one is left" for demand in found for test in demand.tests}
    return {}


def _needs_only_a_rename(demand: Demand) -> bool:
    """If that holds for every target, an alias solves the milestone, however large upstream's change was."""
    renames = [need for need in demand.all_needs if need.kind == "renamed"]
    unseen = (site.use for site in demand.reach.body if (site.use.text, site.use.kind) not in site.file.old_uses)
    as_before = not demand.reach.is_new and {leaf(use.text) for use in unseen} <= {leaf(n.subject) for n in renames}
    return bool(renames) and renames == demand.all_needs and as_before
