"""An environment as a Dockerfile. It needs no build context, and holds nothing of the project's source."""

import shlex
from collections.abc import Mapping

from harnessforge.ecosystems import docker
from harnessforge.ecosystems.docker import APT
from harnessforge.ecosystems.python.installation import ENV, HOOK, PROJECT, project_files, site_packages
from harnessforge.ecosystems.python.running import guest_source
from harnessforge.ecosystems.python.tools import PIP_SHIM
from harnessforge.sandbox.protocol import WORKSPACE
from harnessforge.settings.environment import EnvironmentSpec, Project

_GET_UV = (
    "python3 -m venv /opt/tools; /opt/tools/bin/pip install -q --no-cache-dir "
    "--ignore-requires-python --only-binary :all: uv"
)
_WITH_UV = (
    f"export PATH={ENV}/bin:/opt/tools/bin:$PATH VIRTUAL_ENV={ENV} UV_NO_CACHE=1 UV_PYTHON_INSTALL_DIR=/opt/python"
)
_OWN_PACKAGES = (
    "/opt/tools /usr/share/python-wheels /var/lib/apt/lists/* "
    "{/usr,/usr/local,/opt/python/*}/lib/python*/{site-packages/*,dist-packages/*,ensurepip/_bundled}"
)


def write(environment: EnvironmentSpec, version: str, variables: Mapping[str, str], base_image: str | None) -> str:
    project, site = environment.project or Project(), f"{ENV}/{site_packages(version)}"
    dated = f" UV_EXCLUDE_NEWER={environment.as_of.isoformat()}" if environment.as_of else ""
    lines = [
        docker.from_image(base_image or f"python:{version}-slim"),
        docker.run(f"command -v git || {{ {APT} ca-certificates git; }}"),
        docker.run(f"command -v uv || {{ python3 -c 'import ensurepip' || {{ {APT} python3-venv; }}; {_GET_UV}; }}"),
        docker.run(f"{_WITH_UV}; uv venv --python {version} {ENV}"),
    ]
    if environment.packages:
        install = "uv pip install --compile-bytecode --no-deps"
        compilers = f"{APT} build-essential; [ -d /usr/local/include/python{version} ] || {{ {APT} python3-dev; }}"
        script = f'{_WITH_UV}; {install} --no-build -- "$@" || {{ {compilers};{dated} {install} -- "$@"; }}'
        lines.append(docker.run(script, *environment.packages))
    if environment.setup:
        lines.append(docker.write_file("/opt/tools/bin/pip", PIP_SHIM, program=True))
    given = "".join(
        f" {shlex.quote(f'{key}={value}')}" for key, value in environment.variables.items() if key != "PATH"
    )
    lines += [docker.run(f'{_WITH_UV}{dated}{given}; cd {ENV}; bash -ec "$1"', one) for one in environment.setup]
    lines += [
        docker.run(f'{ENV}/bin/python -S -c "$@"', guest_source("copies"), site, *project.modules),
        docker.run(f"rm -rf {_OWN_PACKAGES}"),
        *(
            docker.write_file(f"{PROJECT}/{name}", text, program=name.startswith("bin/"))
            for name, text in project_files(project).items()
        ),
        docker.write_file(f"{site}/_workspace.pth", HOOK),
        *docker.variables(variables),
        f"WORKDIR {WORKSPACE}",
    ]
    return "\n".join(lines) + "\n"
