"""Builds environments in the user cache.

Each package is installed and compiled once. An environment is hard links to its packages, so one more costs little.
"""

import logging
import os
import re
import shutil
from datetime import datetime
from pathlib import Path

from harnessforge.ecosystems.python.installation import ENV, HOOK, SHEBANG, site_packages
from harnessforge.ecosystems.python.interpreters import Interpreter
from harnessforge.ecosystems.python.requirements import require_from_index
from harnessforge.ecosystems.python.running import guest_source
from harnessforge.ecosystems.python.tools import PIP_SHIM, UnreachableError, confined_with_uv, uv
from harnessforge.ecosystems.tools import built_once, can_confine, cut_outward_links, require_confinement, run
from harnessforge.errors import BuildError
from harnessforge.jobs import side_by_side
from harnessforge.records.files import digest, write_bytes
from harnessforge.settings.environment import EnvironmentSpec

PYTHON = "/opt/python"
_LAYOUT = 2
_DOWNLOADS_AT_ONCE = 4
log = logging.getLogger(__name__)


def _parts(python: Interpreter) -> list[Path]:
    """Only these, since a prefix such as conda's also holds other environments."""
    parts = [] if python.is_system else ["bin", "lib", "include"]
    return [python.prefix / part for part in parts if (python.prefix / part).is_dir()]


def in_place(python: Interpreter) -> dict[str, Path]:
    """The interpreter at its own path, which a compiler finds in its configuration."""
    return {str(folder): folder for folder in _parts(python)}


def interpreter_mounts(python: Interpreter) -> dict[str, Path]:
    return {f"{PYTHON}/{part.name}": _movable(python) / part.name for part in _parts(python)}


def _movable(python: Interpreter) -> Path:
    """A prefix with links to the interpreter's library, and a copy of its program that finds the library anywhere."""

    def build(folder: Path) -> None:
        # A Python built for one place names its shared library's folder in full, which a sandbox does not have.
        program, old, new = python.executable.read_bytes(), f"{python.prefix}/lib\0".encode(), b"$ORIGIN/../lib\0"
        (folder / "bin").mkdir()
        copy = folder / "bin" / python.executable.name
        copy.write_bytes(program.replace(old, new.ljust(len(old), b"\0")) if len(new) <= len(old) else program)
        copy.chmod(0o755)
        for name in ("python", "python3"):
            copy.with_name(name).symlink_to(copy.name)
        for part in _parts(python)[1:]:
            (folder / part.name).symlink_to(part)

    return built_once("python/prefixes", digest(str(python.executable), python.executable.stat().st_mtime), build)


def package(pin: str, python: Interpreter, as_of: datetime | None) -> Path:
    def build(folder: Path) -> None:
        require_from_index([pin])
        install = ["pip", "install", "--no-deps", "--python", str(python.executable)]
        done = uv(*install, "--no-build", "--prefix", str(folder), "--", pin)
        if not done.ok and re.search(
            r"no usable wheels|no wheels|no binary distribution", " ".join(done.errors.split())
        ):
            require_confinement(f"The build of {pin}")
            dated = [f"--exclude-newer={as_of.isoformat()}"] if as_of else []
            command = ["uv", *install, *dated, "--prefix", "/out", "--", pin]
            done = confined_with_uv(command, in_place(python), {"/out": folder})
            cut_outward_links(folder)
        if done.cut_off:
            raise UnreachableError(done.log)
        if not done.ok:
            raise BuildError(
                f"{pin} cannot be installed for Python {python.version}:\n{done.log}\nInstall what it needs on this "
                "machine, pin another version in environment.packages, or set environment.toolchain."
            )
        _relocate_scripts(folder / "bin")
        # `-S` keeps the package's own start-up files from running on the host.
        compile_all = [str(python.executable), "-I", "-S", "-m", "compileall", "-qq", "-x", "/tests?/"]
        run([*compile_all, "-d", f"{ENV}/lib", str(folder / "lib")])

    name = re.sub(r"[^\w.]+", "-", pin)[:60]
    return built_once("python/packages", f"{name}-{digest(_LAYOUT, pin, python.version)}", build)


def _relocate_scripts(folder: Path) -> None:
    for script in folder.glob("*"):
        if script.is_symlink() or not script.is_file():
            continue
        with script.open("rb") as file:
            text = file.read() if file.peek(2)[:2] == b"#!" else b""
        if launcher := re.match(rb"#!/bin/sh\n'''exec' .*\n' '''\n|#!.*python.*\n", text):
            script.unlink()
            script.write_bytes(SHEBANG.encode() + text[launcher.end() :])
            script.chmod(0o755)


def environment(spec: EnvironmentSpec, python: Interpreter) -> Path:
    modules = spec.project.modules if spec.project else ()

    def build(outer: Path) -> None:
        folder = outer / "env"
        log.info("Building an environment: Python %s and %d packages", python.version, len(spec.packages))
        site = folder / site_packages(python.version)
        site.mkdir(parents=True)
        for source in side_by_side(lambda pin: package(pin, python, spec.as_of), spec.packages, _DOWNLOADS_AT_ONCE):
            # A setup command may change files, which other environments must not see.
            _merge(source, folder, link=not spec.setup)
        _add_interpreter(folder, python)
        for command in spec.setup:
            _set_up(command, folder, python, spec)
        removal = run([str(python.executable), "-I", "-S", "-c", guest_source("copies"), str(site), *modules])
        if not removal.ok:
            raise BuildError(f"A copy of the project cannot be removed from the environment:\n{removal.log}")
        if (site / "_pytest").is_dir() and can_confine():
            # pytest compiles its plugins in its own way, and could not save them in a read-only environment.
            warm_up = ["sh", "-c", "cd /tmp && exec timeout 120 python -m pytest --collect-only"]
            confined_with_uv(warm_up, interpreter_mounts(python), {ENV: folder}, network=False)
            cut_outward_links(folder, keep="bin/python*")
        write_bytes(site / "_workspace.pth", HOOK.encode())

    set_up = (spec.setup, spec.variables, spec.as_of) if spec.setup else ()
    key = digest(_LAYOUT, spec.packages, set_up, guest_source("copies"), modules, str(python.executable))
    return built_once("python/environments", key, build) / "env"


def _merge(source: Path, target: Path, link: bool) -> None:
    for folder, _, names in os.walk(source):
        into = target / Path(folder).relative_to(source)
        into.mkdir(exist_ok=True)
        for name in names:
            old, new = Path(folder, name), into / name
            if not os.path.lexists(new):
                (os.link if link else shutil.copy2)(old, new, follow_symlinks=False)


def _add_interpreter(folder: Path, python: Interpreter) -> None:
    """By a relative link, and with no `home`, so that the environment works both mounted and where it lies."""
    write_bytes(folder / "pyvenv.cfg", b"include-system-site-packages = false\n")
    program = python.executable if python.is_system else Path("../../python/bin", python.executable.name)
    if not python.is_system:
        (folder.parent / "python").symlink_to(_movable(python))
    (folder / "bin").mkdir(exist_ok=True)
    for name in ("python", "python3", python.executable.name):
        (folder / "bin" / name).unlink(missing_ok=True)
        (folder / "bin" / name).symlink_to(program)
    if not (folder / "lib64").exists():
        (folder / "lib64").symlink_to("lib")


def _set_up(command: str, folder: Path, python: Interpreter, spec: EnvironmentSpec) -> None:
    require_confinement("environment.setup")
    dated = {"UV_EXCLUDE_NEWER": spec.as_of.isoformat()} if spec.as_of else {}
    variables = [f"{name}={value}" for name, value in (dated | spec.variables).items() if name != "PATH"]
    script = 'printf %s "$1" > /opt/tools/pip && chmod +x /opt/tools/pip && exec bash -ec "$2"'
    mounts = interpreter_mounts(python) | in_place(python)
    done = confined_with_uv(["env", *variables, "sh", "-c", script, "sh", PIP_SHIM, command], mounts, {ENV: folder})
    if not done.ok:
        raise BuildError(f"The setup command `{command}` failed:\n{done.log}\nCorrect environment.setup.")
    cut_outward_links(folder, keep="bin/python*")
