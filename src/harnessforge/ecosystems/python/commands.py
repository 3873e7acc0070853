"""The test command, as a person types it and as the runners are started."""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from harnessforge.ecosystems.python.discovery import DJANGO_SCRIPT
from harnessforge.errors import InputError
from harnessforge.settings.environment import EnvironmentSpec

DEFAULT_COMMANDS = {
    "pytest": "python -m pytest",
    "unittest": "python -m unittest",
    "django": f"python {DJANGO_SCRIPT} --parallel 1",
}


class Invocation(NamedTuple):
    runner: str
    """`pytest`, `unittest`, `django`, or `script` for any other program that ends up in unittest's runner."""
    arguments: list[str]
    variables: dict[str, str]


def invocation(environment: EnvironmentSpec) -> Invocation:
    runner = environment.runner or "pytest"
    if not environment.test_cmd and runner not in DEFAULT_COMMANDS:
        raise InputError(f"environment.runner cannot be {runner!r}. Use one of: {', '.join(DEFAULT_COMMANDS)}.")
    command = environment.test_cmd or DEFAULT_COMMANDS[runner]
    if environment.prepare:
        command = command.removeprefix(f"{environment.prepare} && ")
    words, variables = _words(command), {}
    while words and re.match(r"\w+=", words[0]):
        name, _, variables[name] = words.pop(0).partition("=")
    if words and re.fullmatch(r"python[\d.]*", words[0]):
        words = words[2:] if words[1:2] == ["-m"] else words[1:]
    program = words[0].removeprefix("./") if words else ""
    if program in ("pytest", "py.test", "unittest"):
        return Invocation(program.replace(".", ""), words[1:], variables)
    if program.endswith(".py"):
        kind = "django" if program == DJANGO_SCRIPT and runner == "django" else "script"
        return Invocation(kind, [program, *words[1:]], variables)
    raise InputError(
        f"environment.test_cmd ({command}) is not one call of pytest, unittest or a Python script. Move other steps "
        "to environment.prepare, or set environment.report to the JUnit file that the command writes."
    )


def _words(command: str) -> list[str]:
    """The words of a simple command; none for one that needs a shell."""
    try:
        words = shlex.split(command)
    except ValueError:
        return []
    return [] if {"&&", "||", "|", ";", ">"} & set(words) else words


def django_label(path: str) -> str:
    return path.removeprefix("tests/").removesuffix(".py").replace("/", ".")


def test_command(environment: EnvironmentSpec, files: Sequence[str]) -> str:
    if environment.report:
        return environment.test_cmd or ""
    runner = invocation(environment).runner
    command = environment.test_cmd or DEFAULT_COMMANDS[runner]
    if environment.prepare and not command.startswith(environment.prepare):
        command = f"{environment.prepare} && {command}"
    if runner == "script" or "discover" in command.split():
        return command
    return " ".join([command, *(shlex.quote(django_label(path) if runner == "django" else path) for path in files)])
