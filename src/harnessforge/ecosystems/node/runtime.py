"""A resolved environment, in the forms that sandboxes take."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from harnessforge.ecosystems import docker
from harnessforge.ecosystems.node import building, versions
from harnessforge.ecosystems.node.building import PROJECT, TOOLS
from harnessforge.ecosystems.node.running import guest_source
from harnessforge.ecosystems.node.versions import NODE
from harnessforge.ecosystems.recipes import ENV, refuse_copies, variables_of, write_files
from harnessforge.ecosystems.tools import built_once
from harnessforge.records.files import digest
from harnessforge.sandbox.protocol import WORKSPACE, Mounts
from harnessforge.settings.environment import EnvironmentSpec, Project

_GLOBAL = ("/usr/lib/node_modules", "/usr/lib/nodejs", f"{NODE}/lib/node_modules")
_DEBIAN = Path("/usr/share/nodejs")
"""Debian's Node.js loads parts of itself from here, so only the project's packages can be hidden."""
_VARIABLES = {
    **{"NODE_HOME": NODE, "NODE_DEPENDENCIES": ENV, "NODE_TOOLS": TOOLS, "NODE_WORKSPACE": WORKSPACE},
    "NODE_PATH": f"{ENV}/node_modules/.pnpm/node_modules:{TOOLS}/node_modules",
    "NO_COLOR": "1",
    "PATH": f"{PROJECT}/bin:{TOOLS}/bin:{WORKSPACE}/node_modules/.bin",
    # The package managers only run scripts here, and must not try to fetch or repair anything.
    **{"npm_config_offline": "true", "npm_config_update_notifier": "false", "npm_config_loglevel": "error"},
    **{"npm_config_manage_package_manager_versions": "false", "npm_config_package_manager_strict": "false"},
    **{"npm_config_verify_deps_before_run": "false", "SKIP_YARN_COREPACK_CHECK": "1", "YARN_IGNORE_PATH": "1"},
}
# Nothing can be mounted below the workspace, so `node_modules` is filled with links when Node.js first runs.
_NODE = """#!/bin/sh
for folder in {folders}; do
    if [ -f "$NODE_WORKSPACE/$folder/package.json" ] && [ ! -e "$NODE_WORKSPACE/$folder/node_modules/.linked" ]; then
        NODE_OPTIONS= "$NODE_HOME/bin/node" "${{0%/*}}/../link.cjs" </dev/null || exit
        break
    fi
done
exec "$NODE_HOME/bin/node" "$@"
"""


class NodeRuntime:
    def __init__(self, environment: EnvironmentSpec) -> None:
        self._environment, self._version = environment, environment.toolchain or versions.DEFAULT

    @property
    def variables(self) -> Mapping[str, str]:
        return variables_of(self._environment, _VARIABLES)

    @property
    def launch_check(self) -> str:
        folders = (*_GLOBAL, "/usr/local/lib/node_modules", f"{TOOLS}/node_modules")
        places = [
            f"{folder}/{level}{shlex.quote(name)}"
            for folder in folders
            for level in ("", "*/node_modules/")
            for name in list(building.own_packages(self._environment))[:50]
        ]
        is_copy = '[ -f "$copy/package.json" ] && [ ! -L "$copy" ]'
        return f"node -e 0 || exit; {refuse_copies(places, is_copy)}"

    def _files(self) -> dict[str, str]:
        folders = (self._environment.project or Project()).roots
        return {
            "bin/node": _NODE.format(folders=shlex.join(folders)),
            "link.cjs": guest_source("link.cjs"),
            "layout.json": building.layout(self._environment),
        }

    def mounts(self) -> Mounts:
        node, files = versions.obtain(self._version), self._files()

        def write(folder: Path) -> None:
            write_files(folder, files)
            (folder / "bin" / "node").chmod(0o755)

        read_only = {
            **node.mounts(),
            ENV: building.environment(self._environment, node),
            TOOLS: building.tools_without_project(self._environment, node),
            PROJECT: built_once("node/projects", digest(files), write),
        }
        copies = [str(_DEBIAN / name) for name in building.own_packages(self._environment)]
        return Mounts(read_only, (*_GLOBAL, *copies))

    def dockerfile(self, base_image: str | None = None) -> str:
        environment = self._environment
        settle = (guest_source("settle.cjs"), building.layout(environment))
        links = "; ".join(
            f"if [ -e bin/{target} ]; then ln -s {target} {name}; chmod +x {name}; fi"
            for name, target in building.tool_links().items()
        )
        lines = [
            docker.from_image(base_image or f"node:{self._version}"),
            docker.run(f'mkdir -p {NODE}/bin {TOOLS}/bin {ENV}; ln -s "$(node -p process.execPath)" {NODE}/bin/node'),
            docker.run(f'ln -s "$(dirname "$(readlink {NODE}/bin/node)")/../include" {NODE}/include'),
            docker.run(f'"$@"; cd {TOOLS}; {links}; rm -rf ~/.npm', *building.tools_command(environment, TOOLS)),
            *docker.write_files({f"{ENV}/{path}": text for path, text in environment.manifests.items()}),
            docker.run(
                f'cd {ENV}; {building.install_script(environment)}; node -e "$1" "$2"; cd {TOOLS}; node -e "$1" "$2" '
                "tools; rm -rf /tmp/* ~/.npm ~/.cache ~/.yarn /usr/local/share/.cache "
                "{/usr,/usr/local}/lib/node_modules /opt/yarn-*",
                *settle,
            ),
            *(docker.write_file(f"{PROJECT}/{n}", text, program="bin/" in n) for n, text in self._files().items()),
            *docker.variables(self.variables),
            "ENTRYPOINT []",
            f"WORKDIR {WORKSPACE}",
        ]
        return "\n".join(lines) + "\n"
