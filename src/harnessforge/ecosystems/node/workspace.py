"""A tree's packages, as its `package.json` files describe them."""

import json
import posixpath
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import yaml

from harnessforge.ecosystems.node import roles
from harnessforge.ecosystems.node.commands import RUNNERS, Suite, suites_in
from harnessforge.ecosystems.node.discovery import specifiers
from harnessforge.ecosystems.trees import Tree, strings, table
from harnessforge.errors import BuildError

SECTIONS = ("dependencies", "devDependencies", "optionalDependencies")
# No test needs these, and they are most of a small project's lock file, and most of its changes.
_CHORES = re.compile(
    r"(@[\w-]+/)?(eslint|prettier|stylelint|markdownlint|commitlint|semantic-release|vitepress|typedoc)([-/].*)?"
    r"|@(eslint|typescript-eslint|commitlint|changesets|semantic-release|biomejs|size-limit|arethetypeswrong)/.*"
    r"|changelog(en|ithub)|standard(-version)?|release-it|bumpp|np|husky|lint-staged|simple-git-hooks|automd|untyped"
    r"|dprint|oxlint|xo|knip|taze|publint|size-limit|codecov|coveralls|pkg-pr-new|turbo"
)
_BUNDLERS = re.compile(r"unbuild|obuild|siroc|bili|tsup|tsdown|microbundle")


def _object(text: str) -> dict[str, Any]:
    try:
        return table(json.loads(text))
    except ValueError:
        return {}


def read_yaml(text: str) -> dict[str, Any]:
    """The last document of a YAML file, with every value as text; empty if the file is broken."""
    try:
        return table([{}, *yaml.load_all(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))][-1])
    except yaml.YAMLError:
        return {}


def package_of(specifier: str) -> str:
    return "/".join(specifier.split("/")[: 2 if specifier.startswith("@") else 1])


class Workspace:
    """A package is named by its folder, and the root by `.`. With `named`, only those and what they need count."""

    def __init__(self, tree: Tree, named: Iterable[str] = ()) -> None:
        self.tree, self.named = tree, [posixpath.normpath(folder) for folder in named]
        if not self.manifest("."):
            raise BuildError("The project has no readable package.json at its root. Choose another range of commits.")
        self.settings = read_yaml(tree.text("pnpm-workspace.yaml"))

    def manifest(self, folder: str) -> dict[str, Any]:
        path = self.path(folder, "package.json")
        return self.tree.scan(path, _object) if path in self.tree.files else {}

    @staticmethod
    def path(folder: str, name: str) -> str:
        return posixpath.normpath(posixpath.join(folder, name))

    def dependencies(self, folder: str) -> dict[str, Any]:
        return {name: wanted for part in SECTIONS for name, wanted in table(self.manifest(folder), part).items()}

    @cached_property
    def members(self) -> list[str]:
        listed = self.manifest(".").get("workspaces")
        patterns = strings(self.settings.get("packages") or table(listed).get("packages") or listed)
        folders = [posixpath.dirname(path) for path in self.tree.matching("*/package.json")]
        wanted = [
            folder
            for folder in folders
            if "node_modules" not in folder
            and any(_fits(folder, one) for one in patterns)
            and not any(_fits(folder, one[1:]) for one in patterns if one.startswith("!"))
        ]
        return [".", *sorted(wanted)]

    @cached_property
    def by_name(self) -> dict[str, str]:
        return {name: folder for folder in self.members for name in strings(self.manifest(folder).get("name"))}

    @cached_property
    def published(self) -> dict[str, str]:
        """The folders of the packages of which a registry may have a copy, by name."""
        return {
            name: folder
            for name, folder in self.by_name.items()
            if self._role(folder) == "source"
            and (not self.manifest(folder).get("private") or "publishConfig" in self.manifest(folder))
        }

    @cached_property
    def installed(self) -> list[str]:
        usual = [folder for folder in self.members if self._role(folder) in ("source", "test")]
        found = list(dict.fromkeys([".", *filter(self.members.__contains__, self.named or usual)]))
        if self.named and len(found) == 1 and "." not in self.named:
            raise BuildError(
                f"This commit has no package at {', '.join(self.named)}. Correct environment.project.roots: its "
                f"packages are at {', '.join(self.members[:20])}."
            )
        for folder in found:
            # A root often lists every package, which would undo the naming.
            names = self.dependencies(folder) if folder != "." or "." in (self.named or ["."]) else ()
            needed = (self.by_name[name] for name in names if name in self.by_name)
            found += [other for other in dict.fromkeys(needed) if other not in found]
        return sorted(found)

    def _role(self, folder: str) -> str:
        return roles.role(self.path(folder, "index.js"))

    @cached_property
    def imports(self) -> set[tuple[str, str]]:
        """What the installed packages' source and tests import, each with the file that does."""
        left_out = [folder for folder in self.members if folder not in self.installed]
        return {
            (path, name)
            for path in self.tree.files
            if roles.is_code(path)
            and roles.role(path) in ("source", "test")
            and not any(roles.is_within(path, folder) for folder in left_out)
            for name in self.tree.scan(path, specifiers)
        }

    def unneeded(self, folder: str, commands: str) -> set[str]:
        """A package's development tools that no code imports and none of `commands` runs."""
        used = {package_of(name) for path, name in self.imports if roles.is_within(path, folder)}
        builds = bool(commands.strip())
        scripts = f"{commands} {table(self.manifest(folder), 'scripts').get('build', '')}" if builds else ""
        return {
            name
            for name in table(self.manifest(folder), "devDependencies")
            if (_CHORES.fullmatch(name) or (not builds and _BUNDLERS.fullmatch(name)))
            and name not in used
            and name not in scripts.split()
        }

    def suites(self, runner: str | None) -> list[Suite]:
        found = [suite for folder in self.named or self.installed if (suite := self._own_suite(folder, runner))]
        if any(suite.folder == "." for suite in found) or (found and self.named):
            return found
        declared = [*self.dependencies("."), *(name for one in self.named for name in self.dependencies(one))]
        runner = runner or next(filter(declared.__contains__, RUNNERS), None)
        return [*found, *(Suite(folder, runner) for folder in self.named or ["."] if runner)]

    def _own_suite(self, folder: str, wanted: str | None) -> Suite | None:
        scripts = table(self.manifest(folder), "scripts")
        names = sorted((name for name in scripts if re.match(r"test|unit|vitest|jest|mocha", name)), key=len)
        found = [suite for name in names for text in strings(scripts[name]) for suite in suites_in(text, folder)]
        found += [Suite(folder, one) for one in RUNNERS if self.tree.matching(self.path(folder, f"{one}.config.*"))]
        # Beside one of the others, mocha is for tests of another kind, such as those of an editor's extension.
        declared = {*self.dependencies("."), *self.dependencies(folder), *(suite.runner for suite in found)}
        others = RUNNERS.keys() - {"mocha"}
        usual = others if declared & others else set(RUNNERS)
        return next((suite for suite in found if suite.runner in ([wanted] if wanted else usual)), None)

    def needs_build(self) -> bool:
        """Whether code imports what only a build would make: a `dist` folder, or a package whose entry is in one."""
        unbuilt = {name for name, folder in self.by_name.items() if self._is_unbuilt(folder)}
        return (
            any(
                package_of(name) in unbuilt or (name.startswith(".") and re.search(r"\./dist(/|$)", name))
                for path, name in self.imports
                if (roles.is_named_as_test(path) or roles.role(path) == "source")
                and not (package_of(name) in unbuilt and self.by_name[package_of(name)] == ".")
            )
            and not self._maps_names()
        )

    def _maps_names(self) -> bool:
        """Whether the runner's configuration points the packages' names at their source."""
        texts = (self.tree.text(path) for path in self.tree.matching("vite*.config.*", "jest.config.*", "package.json"))
        return any(re.search(r"\balias\b|moduleNameMapper|tsconfigPaths", text) for text in texts)

    def _is_unbuilt(self, folder: str) -> bool:
        manifest = self.manifest(folder)
        entries = re.findall(r'"([^"*]+\.[cm]?js)"', json.dumps([manifest.get("exports"), manifest.get("main")]))
        return bool(entries) and not any(self.path(folder, entry) in self.tree.files for entry in entries)

    def source_entry(self, folder: str) -> str | None:
        """The source of a package that has one entry point, if only a build would make that."""
        subpaths = {key for key in table(self.manifest(folder), "exports") if key.startswith("./")}
        if not self._is_unbuilt(folder) or subpaths - {"./*", "./package.json"}:
            return None
        entries = (self.path(folder, f"src/index.{ending}") for ending in ("ts", "js", "mts", "mjs", "tsx"))
        return next(filter(self.tree.files.__contains__, entries), None)


def _fits(folder: str, pattern: str) -> bool:
    parts = re.escape(posixpath.normpath(pattern)).replace(r"\*\*", ".*").replace(r"\*", "[^/]*")
    return bool(re.fullmatch(parts, folder))
