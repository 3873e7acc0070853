"""Builds environments in the user cache, with the project's own package manager and no install script.

The scripts here also make up the Dockerfile, so both kinds of sandbox hold the same.
"""

import json
import logging
import os
import re
import shlex
import shutil
from functools import cache
from pathlib import Path

from harnessforge.ecosystems.node.running import guest_source
from harnessforge.ecosystems.node.versions import DEFAULT, NODE, Toolchain, installed
from harnessforge.ecosystems.recipes import ENV, write_files
from harnessforge.ecosystems.tools import built_once, confined, guard_login, require_confinement, run
from harnessforge.errors import BuildError, InputError
from harnessforge.records.files import digest
from harnessforge.settings.environment import EnvironmentSpec, Project

TOOLS, PROJECT = "/opt/tools", "/opt/project"
_LAYOUT = 1
_QUIET = "--ignore-scripts --no-audit --no-fund --loglevel=error"
_INSTALL = {
    "npm": f"npm ci --force {_QUIET}",
    "pnpm": "pnpm install --frozen-lockfile --ignore-scripts --ignore-pnpmfile --reporter=append-only "
    '--store-dir="${STORE:-/tmp/store}" --package-import-method="${IMPORT:-auto}"',
    # This lock file holds whole addresses, and a mirror serves the same files.
    "yarn": "registry=$(npm config get registry); "
    'sed -i -E "s#(resolved .)https?://[^/]+/(.*/-/)#\\1${registry%/}/\\2#" yarn.lock; '
    'yarn install --pure-lockfile --ignore-scripts --ignore-engines --non-interactive --registry "$registry"',
    "@yarnpkg/cli-dist": "YARN_NPM_REGISTRY_SERVER=$(npm config get registry) YARN_NODE_LINKER=node-modules "
    "YARN_ENABLE_IMMUTABLE_INSTALLS=0 YARN_ENABLE_SCRIPTS=0 YARN_ENABLE_TELEMETRY=0 "
    f"node {TOOLS}/node_modules/@yarnpkg/cli-dist/bin/yarn.js install --mode=skip-build",
}
_PROGRAMS = {
    "npm": "npm/bin/npm-cli.js",
    "npx": "npm/bin/npx-cli.js",
    "pnpm": "pnpm/bin/pnpm.cjs",
    "yarn": "yarn/bin/yarn.js",
}
_NAME = r"(?:@\w[\w.-]*/)?\w[\w.-]*"
_FROM_REGISTRY = re.compile(rf"(?:{_NAME}@npm:)?{_NAME}(?:@(?!\.)[\w.+^~<>=*| -]+)?(?<!\.tgz)(?<!\.tar)(?<!\.tar\.gz)")
_PASSED = ("NODE_EXTRA_CA_CERTS",)
log = logging.getLogger(__name__)


def npm_for(toolchain: str) -> str:
    return "npm@10.9.2" if int(toolchain.partition(".")[0]) >= 18 else "npm@8.19.4"


def tools_of(spec: EnvironmentSpec) -> list[str]:
    # They are installed on the host, where npm 10 runs a git repository's `prepare` script despite --ignore-scripts.
    if others := [package for package in spec.packages if not _FROM_REGISTRY.fullmatch(package)]:
        raise InputError(
            f"environment.packages: {others[0]!r} is not a package of the registry. Write it as name@version, "
            "or install it in environment.setup."
        )
    return sorted({npm_for(spec.toolchain or DEFAULT), *spec.packages})


def own_packages(spec: EnvironmentSpec) -> dict[str, str]:
    """The folder of each published package of the project, by name."""
    return dict(module.split(" = ", 1) for module in (spec.project or Project()).modules)


def layout(spec: EnvironmentSpec) -> str:
    """What the scripts in `guest/` need to know of the project."""
    project = spec.project or Project()
    entries = dict(entry.split(" = ", 1) for entry in project.entry_points)
    return json.dumps({"folders": project.roots, "packages": own_packages(spec), "entries": entries})


def tools_command(spec: EnvironmentSpec, folder: str) -> list[str]:
    return ["npm", "install", *_QUIET.split(), "--no-save", "--no-bin-links", "--prefix", folder, "--", *tools_of(spec)]


def tool_links() -> dict[str, str]:
    return {f"bin/{name}": f"../node_modules/{program}" for name, program in _PROGRAMS.items()}


def install_script(spec: EnvironmentSpec) -> str:
    """Run in a folder with the manifests."""
    manager = spec.packages[0].rpartition("@")[0] if spec.packages else ""
    if manager not in _INSTALL:
        raise BuildError("environment.packages does not begin with a package manager. Run `check` on the plan again.")
    given = "".join(f" {shlex.quote(f'{key}={value}')}" for key, value in spec.variables.items() if key != "PATH")
    setup = [f"env npm_config_nodedir={NODE}{given} bash -ec {shlex.quote(command)}" for command in spec.setup]
    return "; ".join(
        [f"export PATH={TOOLS}/bin:$PATH CI=1 npm_config_update_notifier=false", _INSTALL[manager], *setup]
    )


def _npm(*arguments: str, folder: Path | None = None) -> str:
    """The user's own npm, with their registry. It runs no script."""
    beside = [str(one.program.parent) for one in installed()]
    path = os.pathsep.join([*os.get_exec_path(), *beside])
    if not shutil.which("npm", path=path):
        raise BuildError("npm is not installed. Install Node.js with it, for example by `nvm install --lts`.")
    done = run(["env", f"PATH={path}", "npm", *arguments], folder)
    if not done.ok:
        raise BuildError(f"npm {arguments[0]} failed:\n{done.log}\nCheck the network and npm's settings.")
    return done.output.strip()


@cache
def _registry() -> str:
    return _npm("config", "get", "registry")


def complete_lock(folder: Path, before: str) -> None:
    options = ["--package-lock-only", "--force", "--lockfile-version=3", "--omit-lockfile-registry-resolved"]
    _npm("install", *_QUIET.split(), *options, f"--before={before}", folder=folder)


def tools(spec: EnvironmentSpec) -> Path:
    """The package managers, for the install and for the Dev."""

    def build(folder: Path) -> None:
        _npm(*tools_command(spec, str(folder))[1:])
        (folder / "bin").mkdir()
        for name, target in tool_links().items():
            if (folder / "bin" / target).exists():
                (folder / name).symlink_to(target)
                (folder / name).chmod(0o755)

    return built_once("node/tools", digest(_LAYOUT, tools_of(spec)), build)


def tools_without_project(spec: EnvironmentSpec, node: Toolchain) -> Path:
    """npm and pnpm bundle many packages, and the project may be one of them."""
    whole = tools(spec)
    if own_packages(spec).keys().isdisjoint(_packages_in(whole)):
        return whole

    def build(folder: Path) -> None:
        shutil.copytree(whole, folder, symlinks=True, copy_function=os.link, dirs_exist_ok=True)
        done = run([str(node.program), "-e", guest_source("settle.cjs"), layout(spec), "tools"], folder)
        if not done.ok:
            raise BuildError(f"A copy of the project cannot be removed from the package managers:\n{done.log}")

    return built_once("node/tools", digest(whole.name, layout(spec), guest_source("settle.cjs")), build)


@cache
def _packages_in(folder: Path) -> set[str]:
    return {str(path.parent).rpartition("node_modules/")[2] for path in folder.rglob("package.json")}


def environment(spec: EnvironmentSpec, node: Toolchain) -> Path:
    script = install_script(spec)

    def build(folder: Path) -> None:
        require_confinement("Installing a project's dependencies")
        log.info("Building an environment: Node.js %s and %s", node.version, spec.packages[0])
        write_files(folder, spec.manifests)
        variables = {"PATH": f"{NODE}/bin", "npm_config_registry": guard_login("npm's registry", _registry())}
        # pnpm runs none of a stranger's code, and links to its store only within one mount.
        shares = spec.packages[0].startswith("pnpm@") and not spec.setup
        writable, inside = ({ENV: folder.parent}, f"{ENV}/{folder.name}") if shares else ({ENV: folder}, ENV)
        variables |= {"STORE": f"{ENV}/.store", "IMPORT": "hardlink"} if shares else {}
        command = ["bash", "-ec", f'cd "$1"; {script}; node -e "$2" "$3"', "bash", inside, guest_source("settle.cjs")]
        mounts = {**node.mounts(), TOOLS: tools(spec)}
        done = confined([*command, layout(spec)], mounts, writable, variables=variables, passed=_PASSED)
        if not done.ok:
            output = re.sub(r"(?m)^(?:Progress: .*|\++)\n", "", done.output)
            said = done._replace(errors=output[-1500:] + done.errors).log
            raise BuildError(f"The dependencies cannot be installed:\n{said}\nCheck the network and environment.setup.")

    key = digest(_LAYOUT, script, spec.manifests, layout(spec), guest_source("settle.cjs"), node.version.major)
    return built_once("node/environments", key, build)
