"""Keeps a milestone's answer out of its start."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial

from harnessforge.disclosure import FileEdit, TreeCode, names_in
from harnessforge.disclosure.edits import span
from harnessforge.ecosystems.protocol import Ecosystem
from harnessforge.grading import Grader
from harnessforge.grading.proof import FAILS_AT_END, UnprovedError, impatient, written_tests
from harnessforge.planning.cutting import Cut
from harnessforge.planning.lines import read_blob
from harnessforge.records.plan import Proof
from harnessforge.records.store import Store

LEAK = "start leaks the change"


def refuse_leaked_names(store: Store, ecosystem: Ecosystem, cut: Cut, introduced: Collection[str]) -> None:
    """Raises `UnprovedError` if a file of the start has gained one of the bundle's names since before the bundle."""
    gained: dict[str, str] = {}
    for path, old, new in store.changes(cut.untouched, cut.start) if introduced else ():
        before, after = (names_in(read_blob(store, entry).decode(errors="replace")) for entry in (old, new))
        gained |= dict.fromkeys((after - before).intersection(introduced), path)
    # One unit of the bundle may bring back a name that an older one took out.
    if gained and (leaked := gained.keys() - TreeCode(store, ecosystem, cut.untouched).names):
        raise UnprovedError(LEAK, f"{gained[min(leaked)]} holds the name {min(leaked)}")


def without_early_tests(grader: Grader, cut: Cut, proof: Proof) -> str:
    """The start without the tests that arrived during the bundle's span and need work that it lacks.

    Only tests are taken out, so the proof, which ran the end's tests, still holds. Raises `UnprovedError`.
    """
    store, ecosystem = grader.store, grader.ecosystem
    suspects = {*proof.targets, *(test for test, why in proof.ungraded.items() if why.startswith(FAILS_AT_END))}
    cut = cut._replace(start=ecosystem.fit_start(store, cut.start, cut.end))
    changed = [
        path for path, _, new in store.changes(cut.untouched, cut.start) if new and ecosystem.holds(path, "test")
    ]
    arrived = {path: FileEdit.between(store, ecosystem, cut.untouched, cut.start, path) for path in changed}
    # Where a revert conflicts, the older side can bring back a later bundle's test that the end has lost.
    reverted = {change.path for change in store.changes(cut.start, cut.end)} & {*ecosystem.test_files(store, cut.start)}
    files = sorted({*reverted, *(ecosystem.locate_test(test)[0] for test in suspects)} & arrived.keys())
    if not files:
        return cut.start
    # Only a test that arrived can be taken out. The others' files must just load.
    picked = [*written_tests(arrived[path] for path in files), *(f"{path}::" for path in files)]
    tests = picked if ecosystem.picks_tests(proof.environment) else files
    run_on = partial(grader.run, environment=impatient(proof.environment), files=tests, upstream=True)
    run = run_on(cut.start)
    failing: defaultdict[str, set[str]] = defaultdict(set)
    for test, outcome in run.outcomes.items():
        if outcome not in ("passed", "skipped"):
            path, name = ecosystem.locate_test(test)
            failing[path].add(name)
    texts = {path: _without(arrived[path], failing[path]) for path in files if path in failing}
    start = store.edit(cut.start, {path: store.blob(text.encode()) for path, text in texts.items() if text is not None})
    broken = set(run_on(start).unloadable)
    return ecosystem.combine(store, start, store.take(start, cut.untouched, (broken & set(files)).__contains__))


def _without(edit: FileEdit, names: Iterable[str]) -> str | None:
    """The new file without those of these definitions that the change wrote; None if it wrote none of them."""
    symbols = [edit.new_symbols[name] for name in names if name in edit.new_symbols]
    dropped = {line for symbol in symbols if edit.touches(symbol) for line in span(symbol)}
    kept = []
    for number, line in enumerate(edit.lines, 1):
        if number - 1 in dropped and not line.strip():
            dropped.add(number)
        if number not in dropped:
            kept.append(line)
    return "\n".join(kept) if dropped else None
