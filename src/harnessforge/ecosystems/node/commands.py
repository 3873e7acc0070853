"""Reads and writes the command that runs a project's tests. A resolved `test_cmd` is all that grading goes by."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from harnessforge.ecosystems.node.roles import is_within
from harnessforge.settings.environment import EnvironmentSpec


class _Usage(NamedTuple):
    """The words of a runner's command that say which tests there are and how they load.

    Others, such as those for coverage or watching, are left out.
    """

    with_value: Sequence[str]
    switches: Sequence[str]
    verb: Sequence[str] = ()
    takes_specs: bool = False


_JEST = _Usage(
    ("--config", "-c", "--project", "--root", "-r", "--rootDir", "--dir", "--environment", "--env", "--pool"),
    ("--globals", "--dom", "--no-threads", "--no-isolate", "--runInBand", "-i", "--no-file-parallelism"),
)
_MOCHA = _Usage(
    (
        *("--config", "--opts", "--require", "-r", "--file", "--ui", "-u", "--extension", "--compilers"),
        *("--global", "--globals", "--ignore", "--exclude", "--timeout", "-t"),
    ),
    ("--recursive", "--check-leaks", "--exit"),
    takes_specs=True,
)
RUNNERS = {"vitest": _JEST._replace(verb=("run",)), "jest": _JEST, "mocha": _MOCHA}
_SPEC = re.compile(r"(?!-)(?:.*[/*.].*|tests?)")
_PROGRAM = re.compile(rf"(?:.*/)?_?({'|'.join(RUNNERS)})(?:\.m?js)?")


class Suite(NamedTuple):
    """A runner, as it is started in one package."""

    folder: str
    runner: str
    variables: dict[str, str] = {}
    options: tuple[str, ...] = ()
    specs: tuple[str, ...] = ()
    """Where mocha is told to look for tests. The others have that in their configuration."""

    def command(self, files: Sequence[str] = ()) -> str:
        words = ["npx", self.runner, *RUNNERS[self.runner].verb, *self.options]
        words += [posixpath.relpath(path, self.folder) for path in files] or self.specs
        line = " ".join([*(f"{name}={shlex.quote(text)}" for name, text in self.variables.items()), shlex.join(words)])
        return line if self.folder == "." else f"(cd {shlex.quote(self.folder)} && {line})"


def suites_in(command: str, folder: str = ".") -> list[Suite]:
    """The runners that a shell command starts."""
    return [suite for place, words in _simple_commands(command, folder) if (suite := _suite(place, words))]


def _simple_commands(command: str, folder: str) -> Iterator[tuple[str, list[str]]]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = [*lexer, ";"]
    except ValueError:
        return
    folders, words = [folder], list[str]()
    for token in tokens:
        if token.strip("();&|") or not token:
            words.append(token)
            continue
        if len(words) == 2 and words[0] == "cd":
            folders[-1] = posixpath.normpath(posixpath.join(folders[-1], words[1]))
        yield folders[-1], words
        words = []
        folders = folders[: max(1, len(folders) - token.count(")"))]
        folders += folders[-1:] * token.count("(")


def _suite(folder: str, words: list[str]) -> Suite | None:
    at = next((index for index, word in enumerate(words) if "=" not in word and _PROGRAM.fullmatch(word)), None)
    if at is None or {"--filter", "-F", "-C"} & set(words[:at]):
        return None
    variables = dict(word.split("=", 1) for word in words[:at] if re.match(r"[A-Za-z_]\w*=", word))
    if "node" in words[:at] and (flags := [word for word in words[:at] if word.startswith("--experimental-")]):
        variables["NODE_OPTIONS"] = " ".join([*variables.get("NODE_OPTIONS", "").split(), *flags])
    runner = _PROGRAM.sub(r"\1", words[at])
    usage, options, specs = RUNNERS[runner], [], []
    for before, word in pairwise(words[at:]):
        if word in usage.switches or before in usage.with_value or word.partition("=")[0] in usage.with_value:
            options.append(word)
        elif usage.takes_specs and _SPEC.fullmatch(word) and not re.match(r"--report|-[ROgf]$|--f?grep", before):
            specs.append(word)
    return Suite(folder, runner, variables, tuple(options), tuple(specs))


def shares(suites: Sequence[Suite], files: Sequence[str]) -> list[tuple[Suite, list[str]]]:
    """Each suite with the files that it is the nearest to. A file may be in none."""
    inner_first = sorted(suites, key=lambda suite: -len(suite.folder.strip(".")))
    owners = {path: next((one for one in inner_first if is_within(path, one.folder)), None) for path in files}
    return [(suite, own) for suite in suites if (own := [path for path in files if owners[path] is suite])]


def tested(environment: EnvironmentSpec, files: Sequence[str]) -> list[str]:
    if environment.report:
        return list(files)
    return sorted(path for _, own in shares(suites_in(environment.test_cmd or ""), files) for path in own)


def test_command(environment: EnvironmentSpec, files: Sequence[str] = ()) -> str:
    command = environment.test_cmd or "npm test"
    if not environment.report and (suites := suites_in(command)):
        chosen = shares(suites, files) or [(suite, []) for suite in suites]
        command = " && ".join(suite.command(own) for suite, own in chosen)
    build = f"({environment.prepare}) && " if environment.prepare else ""
    return build + command.removeprefix(build)
