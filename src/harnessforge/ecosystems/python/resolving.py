"""Pins the environment that a commit had: the interpreter, and each package's version on that date."""

import logging
import platform
import re
import shlex
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harnessforge.ecosystems.python import building, commands, discovery, interpreters, layout, manifests, tools
from harnessforge.ecosystems.python.requirements import Needs, name_of, needs, require_from_index
from harnessforge.ecosystems.tools import built_once, can_confine
from harnessforge.ecosystems.trees import Tree
from harnessforge.errors import BuildError
from harnessforge.records.files import digest, read_json, write_json
from harnessforge.settings.environment import EnvironmentSpec

_DELAYS = (timedelta(), timedelta(days=2), timedelta(days=30))
"""A commit may pin a version that was published just after it."""
_EARLIEST = datetime(2018, 9, 1, tzinfo=UTC)
"""Older releases of pytest and of compiled packages do not work on the oldest Python that can be run."""
_INTERPRETERS_TRIED = 3
_RUNNER_LASTS = timedelta(days=550)
_RUNNER_PACKAGES = ("pytest", "pluggy", "iniconfig", "packaging", "exceptiongroup", "tomli", "pygments")
"""pytest does not work on a Python that is much newer than itself, so there it takes the Python's date."""
_UNSATISFIABLE = re.compile(r"No solution found|Failed to (download and )?build")
log = logging.getLogger(__name__)


class Request(NamedTuple):
    """One question to the resolver."""

    python: str
    as_of: datetime
    requirements: tuple[str, ...]
    constraints: tuple[str, ...]
    overrides: tuple[str, ...]
    excludes: tuple[str, ...]
    wheels_for: tuple[str, ...] | None = None
    """None: wheels for every package. Otherwise only for these, and the others may be built."""


class Answer(NamedTuple):
    request: Request
    pins: tuple[str, ...] | None
    log: str = ""


def resolve(tree: Tree, as_of: datetime, given: EnvironmentSpec) -> EnvironmentSpec:
    require_from_index(given.packages)
    if given.project and given.toolchain and given.as_of and given.runner and all("==" in p for p in given.packages):
        return given
    as_of = given.as_of or as_of
    as_of = max(as_of.astimezone(UTC) if as_of.tzinfo else as_of.replace(tzinfo=UTC), _EARLIEST)
    members = layout.member_folders(tree)
    projects = [manifests.declared(tree, folder) for folder in ("", *members)]
    spec = replace(given, project=given.project or layout.project(tree, projects[0], members))
    spec = _with_runner(tree, spec)
    runner = spec.runner if spec.report else commands.invocation(spec).runner
    if given.toolchain:
        pythons = [interpreters.minor_version(given.toolchain)]
    else:
        pythons = interpreters.usable(projects[0], as_of)[:_INTERPRETERS_TRIED]
    own = {name_of(one.name) for one in (*projects, spec.project) if one and one.name}
    needed = _with_given(needs(tree, projects, runner or ""), given.packages)
    base = Request(pythons[0], as_of, needed.required, needed.locked, given.packages, tuple(sorted(own)))

    def build(folder: Path) -> None:
        answer = _best(base, needed.wanted, pythons)
        write_json(folder / "pins.json", (answer.request.python, answer.pins))

    key = digest(base, needed.wanted, pythons, sys.platform, platform.machine())
    python, pins = read_json(built_once("python/resolutions", key, build) / "pins.json", tuple[str, tuple[str, ...]])
    return replace(spec, toolchain=python, as_of=as_of, packages=pins)


def _with_runner(tree: Tree, spec: EnvironmentSpec) -> EnvironmentSpec:
    detected, settings = discovery.detect_runner(tree), discovery.django_settings(tree)
    if detected == "unittest" and not (spec.runner or spec.test_cmd) and (script := discovery.own_script(tree)):
        spec = replace(spec, test_cmd=shlex.join(["python", script]))
    variables = {"DJANGO_SETTINGS_MODULE": settings} if settings else {}
    return replace(spec, runner=spec.runner or detected, variables=variables | spec.variables)


def _with_given(needed: Needs, packages: tuple[str, ...]) -> Needs:
    names = set(map(name_of, packages))
    locked = tuple(line for line in needed.locked if name_of(line) not in names)
    return Needs((*needed.required, *packages), needed.wanted, locked)


def _best(base: Request, wanted: tuple[str, ...], pythons: list[str]) -> Answer:
    """Everything from wheels, if some interpreter allows. Otherwise what is required, and all else that can be had."""
    everything = base._replace(requirements=base.requirements + wanted)
    for constraints in dict.fromkeys([base.constraints, ()]):
        for python in pythons:
            if (answer := _ask(everything._replace(python=python, constraints=constraints))).pins is not None:
                return answer
    required, doubtful = _required(base, pythons), []
    rest = list(wanted)
    while (answer := _ask(_plus(required.request, *rest))).pins is None:
        named = [line for line in rest if re.search(rf"(?<![\w-]){re.escape(name_of(line))}(?![\w-])", answer.log)]
        doubtful += named or rest
        rest = [line for line in rest if line not in doubtful]
        if not rest:
            answer = required
            break
    for line in doubtful:
        answer = _with_optional(answer, line)
    return answer


def _required(base: Request, pythons: list[str]) -> Answer:
    failures = []
    for delay in _DELAYS:
        for wheels_for in (None, ()):
            for python in pythons:
                for constraints in dict.fromkeys([base.constraints, ()]):
                    request = Request(
                        python, base.as_of + delay, base.requirements, constraints, *base[4:6], wheels_for
                    )
                    if (answer := _ask(request)).pins is not None:
                        return answer
                    failures.append(answer.log)
    raise BuildError(
        f"The dependencies cannot be resolved for Python {pythons[0]} as of {base.as_of:%Y-%m-%d}:\n{failures[0]}\n"
        "Pin a version in environment.packages, or set environment.toolchain or environment.as_of."
    )


def _with_optional(answer: Answer, line: str) -> Answer:
    """The answer with one more requirement: as written, else built from source, else at any version."""
    have, request = answer.pins or (), _plus(answer.request, line)
    from_source = request._replace(wheels_for=tuple(map(name_of, have))) if request.wheels_for is None else request
    any_version = re.sub(r"^[^;]*", name_of(line), line)
    for attempt in dict.fromkeys([request, from_source, _plus(answer.request, any_version)]):
        found = _ask(attempt)
        added = set(found.pins or ()) - set(have) if attempt.wheels_for is not None else set()
        if found.pins is not None and all(_installs(pin, attempt.python, attempt.as_of.year) for pin in added):
            return found
    log.debug("%s cannot be installed, so tests that need it will not be graded", line)
    return answer


def _plus(request: Request, *lines: str) -> Request:
    return request._replace(requirements=request.requirements + lines)


@cache
def _installs(pin: str, python: str, year: int) -> bool:
    """By the year, so that a build that fails is not tried again for every commit."""
    try:
        building.package(pin, interpreters.obtain(python), datetime(year, 12, 31, tzinfo=UTC))
    except tools.UnreachableError:
        raise
    except BuildError:
        return False
    return True


def _ask(request: Request) -> Answer:
    if not request.requirements:
        return Answer(request, ())
    command = ["pip", "compile", "--no-header", "--no-annotate", f"--exclude-newer={request.as_of.isoformat()}"]
    if (settled := interpreters.settled_on(request.python)) > request.as_of + _RUNNER_LASTS:
        command += [f"--exclude-newer-package={name}={settled.isoformat()}" for name in _RUNNER_PACKAGES]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kind in ("constraints", "overrides", "excludes", "requirements"):
            if lines := getattr(request, kind):
                (folder / f"{kind}.txt").write_text("\n".join(lines), encoding="utf-8")
                command.append(f"{kind}.txt" if kind == "requirements" else f"--{kind}={kind}.txt")
        python = interpreters.installed().get(request.python)
        if request.wheels_for is None:
            done = tools.uv(*command, "--no-build", *_target(request.python, python), folder=folder)
        elif python and can_confine():
            command += [f"--python={python.executable}", *(f"--only-binary={name}" for name in request.wheels_for)]
            done = tools.confined_with_uv(["uv", *command], building.in_place(python), {"/out": folder})
        else:
            return Answer(request, None, "A package has no wheel, and building one needs bubblewrap.")
    if done.ok:
        return Answer(request, tuple(line for line in done.output.splitlines() if re.match(r"\w", line)))
    if done.cut_off or (request.wheels_for is None and not _UNSATISFIABLE.search(done.errors)):
        raise tools.UnreachableError(done.log)
    return Answer(request, None, done.log)


def _target(version: str, python: interpreters.Interpreter | None) -> list[str]:
    """Tests always run on Linux, and resolving needs no more of an interpreter than its version."""
    if python and sys.platform == "linux":
        return [f"--python={python.executable}"]
    machine = "aarch64" if platform.machine() in ("arm64", "aarch64") else "x86_64"
    return [f"--python={sys.executable}", f"--python-version={version}", f"--python-platform={machine}-manylinux_2_36"]
