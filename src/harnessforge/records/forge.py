"""A forge directory: its settings, and where each file stands."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import msgspec.inspect

from harnessforge.errors import BusyError, InputError
from harnessforge.records.files import user_path
from harnessforge.records.foreign import check_links, check_store
from harnessforge.settings import Settings
from harnessforge.settings.trust import Trust

_NAME = re.compile(r"(?!.*\.\.)\w[\w.+-]{0,99}")


def checked_name(name: str, what: str) -> str:
    """`name`, if it is safe as one part of a path."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot be a {what}. Use up to 100 letters, digits and `. _ + -`.")
    return name


def natural_order(text: str) -> list[str]:
    """A sort key that puts M2 before M10."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", text)]


class Forge:
    """A forge directory and the settings in force. Nothing is created until something is written.

    Keyword arguments override tables of `harnessforge.toml`; a value of `None` overrides nothing:

        Forge("forge", model={"name": "openai/hy3"}, run={"max_turns": 60})
    """

    def __init__(self, directory: str | os.PathLike[str] = "forge", **overrides: Mapping[str, Any]) -> None:
        self.root = user_path(directory)
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"{self.root} is a file. Give a directory with --dir.")
        self._overrides = {section: _given(values) for section, values in overrides.items()}
        self.settings, self.trust = self._load_settings()

    def configured(self, **overrides: Mapping[str, Any]) -> "Forge":
        """The same directory with further overrides."""
        merged = {section: self._overrides.get(section, {}) | _given(values) for section, values in overrides.items()}
        return Forge(self.root, **{**self._overrides, **merged})

    def _load_settings(self) -> tuple[Settings, Trust]:
        path, filed, tables = self.root / "harnessforge.toml", {}, {}
        if path.exists():
            from harnessforge.records.documents import read_toml

            filed = read_toml(path)
            _as_settings(filed, str(path))
            tables = filed | {"model": _still_holding(filed.get("model", {}), self._overrides.get("model", {}), path)}
        for section, values in self._overrides.items():
            tables[section] = {**tables.get(section, {}), **values}
        return _as_settings(tables, "An option is not valid"), Trust(path, filed, tables, self._overrides)

    def store_path(self, name: str) -> Path:
        """Refuses a store that could make git run a program."""
        check_store(path := self.root / "repos" / f"{checked_name(name, 'chain name')}.git")
        return path

    def plan_path(self, name: str) -> Path:
        return self.root / "milestones" / f"{checked_name(name, 'chain name')}.yaml"

    def proof_path(self, name: str, milestone: str) -> Path:
        return self.root / "milestones" / name / f"{checked_name(milestone, 'milestone id')}.proof.json"

    def dockerfile_path(self, name: str) -> Path:
        return self.root / "dockerfiles" / name / "Dockerfile"

    def hints_dir(self, name: str, milestone: str) -> Path:
        """Refuses a folder with links to files outside the forge."""
        check_links(path := self.root / "hint_sources" / name / milestone, self.root)
        return path

    @property
    def selected_repos_path(self) -> Path:
        return self.root / "repos" / "selected-repos.yaml"

    @property
    def trajectories_dir(self) -> Path:
        return self.root / "trajectories"

    @property
    def tasks_dir(self) -> Path:
        return self.root / "tasks"

    @property
    def datasets_dir(self) -> Path:
        return self.root / "datasets"

    @property
    def exports_dir(self) -> Path:
        return self.root / "exports"

    @property
    def report_dir(self) -> Path:
        return self.root / "report"

    def chains(self) -> list[str]:
        """The names that have a plan. A file manager's copy, such as `click (1).yaml`, is not one."""
        return sorted(path.stem for path in self.root.glob("milestones/*.yaml") if _NAME.fullmatch(path.stem))

    @contextmanager
    def lock(self, work: str) -> Iterator[None]:
        """Holds the right to do `work` (such as "plan click") here. The system frees it if the process dies."""
        from filelock import FileLock, Timeout

        folder = self.root / ".locks"
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / re.sub(r"[^\w.+-]", "_", work), blocking=False, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise BusyError(
                f"Another command is at work on `{work}` in {self.root}. Wait for it, or stop it."
            ) from None
        try:
            yield
        finally:
            lock.release()


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _still_holding(filed: dict[str, Any], given: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """The file's `[model]` without what is true only of its own model, when the options name another."""
    own, name = filed.get("name"), given.get("name")
    if not (own and isinstance(name, str)) or name in ("", own):
        return filed
    void = {"prices"}
    if name.partition("/")[0] != own.partition("/")[0]:
        # Either guess could send a key, or the project's code, to a service that it is not meant for.
        if filed.get("base_url") and "base_url" not in given:
            raise InputError(
                f"The `base_url` in {path} is that of {own}, and {name} is another provider's. "
                "Give --base-url too; with '' it is the provider's own service."
            )
        if not given.get("base_url") or given["base_url"] != filed.get("base_url"):
            void.add("key_env")
    return {key: value for key, value in filed.items() if key not in void}


def _as_settings(tables: Mapping[str, Any], where: str) -> Settings:
    try:
        return msgspec.convert(tables, Settings, strict=False)
    except msgspec.ValidationError as error:
        fault = str(error).replace("$.", "")
        raise InputError(f"{where}: {fault}. {_choices(fault)}") from None


def _choices(fault: str) -> str:
    """What may stand at the place that a validation error names."""
    from harnessforge.records.documents import spelling_advice

    kind = msgspec.inspect.type_info(Settings)
    for key in "".join(re.findall(r" - at `([\w.]+)", fault)).split("."):
        if isinstance(kind, msgspec.inspect.StructType):
            kind = next((field.type for field in kind.fields if field.name == key), kind)
    if isinstance(kind, msgspec.inspect.StructType):
        return f"The keys here are: {', '.join(field.name for field in kind.fields)}."
    if isinstance(kind, msgspec.inspect.LiteralType):
        return f"Give one of: {', '.join(sorted(map(str, kind.values)))}."
    return f"{spelling_advice(fault) or 'Correct the value'}."
