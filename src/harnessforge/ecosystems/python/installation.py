"""The few files that make the workspace look installed: import roots, metadata, entry points and scripts."""

import re
from collections import defaultdict

from harnessforge.ecosystems.python.running import guest_source
from harnessforge.sandbox.protocol import WORKSPACE
from harnessforge.settings.environment import Project

ENV = "/opt/env"
PROJECT = "/opt/project"
PLACES = {"SANDBOX_PROJECT": PROJECT, "SANDBOX_WORKSPACE": WORKSPACE}
"""Variables that a launcher which cannot mount sets to the folders' real paths."""
SHEBANG = "#!/usr/bin/env python\n"
HOOK = f"import os, sys; sys.path.append(os.environ.get('SANDBOX_PROJECT', '{PROJECT}')); import _workspace\n"
"""The `.pth` file by which an environment, which commits share, finds the files of the one at hand."""
_SCRIPT = re.compile(r"(?:console|gui)_scripts: *(\w[\w.+-]*) *= *([\w.]+) *: *(\w+)([\w.]*).*")


def site_packages(version: str) -> str:
    return f"lib/python{version}/site-packages"


def project_files(project: Project) -> dict[str, str]:
    """By their paths below `PROJECT`. Those in `bin/` are programs."""
    start = f"start({project.roots!r}, {project.version_modules!r}, {project.version!r})"
    files = {"_workspace.py": f"{guest_source('startup')}\n\n{start}\n"}
    # Found before the workspace's, which would otherwise run at every start of Python.
    files["sitecustomize.py"] = ""
    for script in filter(None, map(_SCRIPT.fullmatch, project.entry_points)):
        name, module, function, rest = script.groups()
        body = f"import sys\nfrom {module} import {function}\n\nsys.exit({function}{rest}())\n"
        files[f"bin/{name}"] = SHEBANG + body
    if project.name:
        name, version = re.sub(r"\W+", "_", project.name), re.sub(r"[^\w.+!]+", "_", project.version)
        files |= {f"{name}-{version}.dist-info/{file}": text for file, text in _metadata(project).items()}
    return files


def _metadata(project: Project) -> dict[str, str]:
    groups = defaultdict(list)
    for point in project.entry_points:
        group, _, line = point.partition(": ")
        groups[group].append(line)
    return {
        "METADATA": f"Metadata-Version: 2.1\nName: {project.name}\nVersion: {project.version}\n",
        "entry_points.txt": "".join("\n".join([f"[{group}]", *lines, ""]) for group, lines in groups.items()),
        "top_level.txt": "".join(f"{top}\n" for top in sorted({name.partition(".")[0] for name in project.modules})),
        "RECORD": "",
    }
