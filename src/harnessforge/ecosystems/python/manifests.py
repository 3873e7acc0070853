"""What a project declares about itself, in whichever of Python's formats it does so."""

import posixpath
import re
from dataclasses import dataclass, field
from email.parser import HeaderParser
from typing import Any

from harnessforge.ecosystems.python import poetry
from harnessforge.ecosystems.python.discovery import read_ini
from harnessforge.ecosystems.python.roles import folder_of, role
from harnessforge.ecosystems.python.setup_py import setup_arguments
from harnessforge.ecosystems.trees import Tree, strings, table

_REQUIREMENTS_FILE = re.compile(r"(?:[\w.-]+/){0,2}[\w.-]*(?:requirements|reqs)[\w./-]*\.(?:txt|in|pip)")
_NOT_A_GROUP = re.compile(r"requirements?|reqs|txt|in|pip|py\d*")


@dataclass
class Declared:
    name: str = ""
    version: str = ""
    requires_python: str = ""
    classifiers: list[str] = field(default_factory=list)
    dependencies: list[str] = field(default_factory=list)
    extras: dict[str, list[str]] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)
    """Requirements for working on the project, by a name that says what for."""
    entry_points: list[str] = field(default_factory=list)

    def learn(self, name: Any, version: Any, requires_python: Any, classifiers: Any, dependencies: list[str]) -> None:
        """Takes what is not known yet, so that the first format to state a fact wins."""
        self.name = self.name or "".join(strings(name))
        self.version = self.version or next((one for one in strings(version) if re.match(r"v?\d", one)), "")
        self.requires_python = self.requires_python or "".join(strings(requires_python))
        self.classifiers = self.classifiers or strings(classifiers)
        self.dependencies = self.dependencies or dependencies

    def add_group(self, name: str, requirements: list[str]) -> None:
        self.groups.setdefault(name, []).extend(requirements)

    def add_entry_points(self, groups: dict[str, Any]) -> None:
        for group, points in groups.items():
            lines = [f"{name} = {target}" for name, target in table(points).items()] or _lines(points)
            self.entry_points += [f"{group}: {line}" for line in lines if "=" in line]


def declared(tree: Tree, folder: str = "") -> Declared:
    """The project whose manifests are in `folder`."""
    found = Declared()
    pyproject = tree.toml(posixpath.join(folder, "pyproject.toml"))
    _read_pyproject(found, tree, pyproject)
    _read_poetry(found, table(pyproject, "tool", "poetry"))
    _read_setup(found, tree, setup_arguments(tree.text(posixpath.join(folder, "setup.py"))))
    _read_setup(found, tree, _setup_cfg(tree.text(posixpath.join(folder, "setup.cfg"))))
    if not folder:
        _read_release_metadata(found, tree)
        _read_tool_groups(found, pyproject)
        _read_tox(found, tree)
        _read_requirements_files(found, tree)
    return found


def _read_pyproject(found: Declared, tree: Tree, pyproject: dict[str, Any]) -> None:
    project = table(pyproject, "project")
    facts = (project.get(key) for key in ("name", "version", "requires-python", "classifiers"))
    name, version, requires_python, classifiers = facts
    listed_in = strings(table(pyproject, "tool", "setuptools", "dynamic", "dependencies").get("file"))
    dependencies = strings(project.get("dependencies")) + expanded(tree, [f"-r {path}" for path in listed_in])
    found.learn(name, version, requires_python, classifiers, dependencies)
    flit = table(pyproject, "tool", "flit", "metadata")
    found.learn(flit.get("module"), "", flit.get("requires-python"), [], strings(flit.get("requires")))
    extras = table(flit, "requires-extra") | table(project, "optional-dependencies")
    found.extras |= {extra: strings(requirements) for extra, requirements in extras.items()}
    scripts = {"console_scripts": project.get("scripts"), "gui_scripts": project.get("gui-scripts")}
    found.add_entry_points(scripts | table(project, "entry-points"))


def _read_poetry(found: Declared, tool: dict[str, Any]) -> None:
    needed = table(tool, "dependencies")
    python = poetry.specifier("".join(strings(needed.get("python"))))
    found.learn(tool.get("name"), tool.get("version"), python, tool.get("classifiers"), poetry.requirements(needed))
    for extra, names in table(tool, "extras").items():
        chosen = {name: needed.get(name, "*") for name in strings(names)}
        found.extras.setdefault(extra, poetry.requirements(chosen, optional=True))
    found.add_group("dev", poetry.requirements(table(tool, "dev-dependencies")))
    for name, group in table(tool, "group").items():
        found.add_group(name, poetry.requirements(table(group, "dependencies")))
    found.add_entry_points({"console_scripts": tool.get("scripts"), **table(tool, "plugins")})


def _setup_cfg(text: str) -> dict[str, Any]:
    """A `setup.cfg` as the arguments of `setup()`."""
    sections = read_ini(text)
    arguments: dict[str, Any] = {**sections.get("metadata", {}), **sections.get("options", {})}
    return arguments | {key: sections.get(f"options.{key}", {}) for key in ("extras_require", "entry_points")}


def _read_setup(found: Declared, tree: Tree, arguments: dict[str, Any]) -> None:
    def requirements(value: Any) -> list[str]:
        return expanded(tree, [re.sub(r"^file:", "-r ", line) for line in _lines(value)])

    name, version, python = (arguments.get(key) for key in ("name", "version", "python_requires"))
    needed = requirements(arguments.get("install_requires"))
    found.learn(name, version, python, _lines(arguments.get("classifiers")), needed)
    for key, value in table(arguments, "extras_require").items():
        extra, _, marker = key.partition(":")
        listed = [f"{line}; {marker}" if marker else line for line in requirements(value)]
        if extra:
            found.extras.setdefault(extra, listed)
        else:
            found.dependencies = [*found.dependencies, *listed]
    found.add_group("tests", requirements(arguments.get("tests_require")))
    points = arguments.get("entry_points")
    found.add_entry_points(read_ini("\n".join(_lines(points))) if isinstance(points, str) else table(points))


def _read_release_metadata(found: Declared, tree: Tree) -> None:
    """A source release states what its `setup.py` computes."""
    info = HeaderParser().parsestr(tree.text("PKG-INFO"))
    needed = [str(line) for line in info.get_all("Requires-Dist", []) if "extra ==" not in str(line)]
    for path in tree.matching("*.egg-info/requires.txt")[:1]:
        needed = needed or _lines(re.split(r"^\[", tree.text(path), flags=re.MULTILINE)[0])
    found.learn(info["Name"], info["Version"], info["Requires-Python"], info.get_all("Classifier"), needed)


def _read_tool_groups(found: Declared, pyproject: dict[str, Any]) -> None:
    groups = table(pyproject, "tool", "pdm", "dev-dependencies") | table(pyproject, "dependency-groups")
    for name in groups:
        found.add_group(name, _group(groups, name, set()))
    for tool in ("uv", "rye"):
        found.add_group("dev", strings(table(pyproject, "tool", tool).get("dev-dependencies")))
    for name, env in table(pyproject, "tool", "hatch", "envs").items():
        listed = [line for key in ("dependencies", "extra-dependencies") for line in strings(table(env).get(key))]
        extras = [f".[{extra}]" for extra in strings(table(env).get("features"))]
        found.add_group("dev" if name == "default" else name, listed + extras)


def _group(groups: dict[str, Any], name: str, seen: set[str]) -> list[str]:
    if name in seen or not isinstance(groups.get(name), list):
        return []
    seen.add(name)
    included = [str(item.get("include-group")) for item in groups[name] if isinstance(item, dict)]
    return strings(groups[name]) + [line for other in included for line in _group(groups, other, seen)]


def _read_tox(found: Declared, tree: Tree) -> None:
    tox = tree.toml("tox.toml") or table(tree.toml("pyproject.toml"), "tool", "tox")
    legacy = tree.text("tox.ini") or "".join(strings(tox.get("legacy_tox_ini")))
    env = read_ini(legacy).get("testenv") or table(tox, "env_run_base")
    lines = []
    for line in _lines(env.get("deps")):
        factors = re.match(r"([\w{},!.-]+):\s+(.*)", line)
        # A line for only some environments is kept if it is for interpreters, and not for a database or old pins.
        if not factors or re.fullmatch(r"(py|[\d{},.])+|tests?", factors[1]):
            lines.append(re.sub(r"\{tox_?(inidir|root)\}/?", "", factors[2] if factors else line))
    lines += [f".[{extra}]" for extra in _lines(env.get("extras"))]
    lines += [line for name in _lines(env.get("dependency_groups")) for line in found.groups.get(name, [])]
    found.add_group("tox", expanded(tree, lines))


def _read_requirements_files(found: Declared, tree: Tree) -> None:
    for path in tree.files:
        if not _REQUIREMENTS_FILE.fullmatch(path) or (role(path) not in ("config", "test") and path[:3] != "ci/"):
            continue
        name = "-".join(word for word in re.split(r"[\W_]+", path.lower()) if not _NOT_A_GROUP.fullmatch(word))
        if path.endswith(".in") and path.removesuffix(".in") + ".txt" in tree.files:
            continue
        listed = expanded(tree, [f"-r {path}"])
        if name in ("", "base", "default", "main") and not found.dependencies:
            found.dependencies = listed
        else:
            found.add_group(name or "dev", listed)


def expanded(tree: Tree, lines: list[str], folder: str = "", seen: frozenset[str] = frozenset()) -> list[str]:
    """Lines of a requirements file with its `-r` files read in. Options, such as another index, are dropped."""
    found = []
    for line in lines:
        if included := re.fullmatch(r"(?:-r|--requirement)[= ]*(\S+)", line):
            path = posixpath.normpath(posixpath.join(folder, included[1]))
            if path not in seen and len(seen) < 10:
                found += expanded(tree, _lines(tree.text(path).replace("\\\n", " ")), folder_of(path), seen | {path})
        elif not (line := re.sub(r"^(-e|--editable)[= ]*", "", line)).startswith("-"):
            found.append(line.partition(" --")[0].strip())
    return found


def _lines(value: Any) -> list[str]:
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for text in strings(value) for line in text.splitlines())
    return [line for line in lines if line]
