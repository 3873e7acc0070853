"""Files that people write or edit: plans, settings, hints. An error names the file, the line and the field."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from harnessforge.errors import InputError
from harnessforge.records.files import write_bytes

MAX_DOCUMENT_BYTES = 8 * 2**20
T = TypeVar("T")


def read_text(path: Path) -> str:
    """The text of a file as an editor saved it, with `\\n` line ends."""
    from charset_normalizer import from_bytes

    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_DOCUMENT_BYTES // 2**20} MiB. Shorten it.")
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16"], threshold=1, enable_fallback=True).best()
    if text is None or not (text.bom or text.encoding == "utf_8"):
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", str(text))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def read_yaml(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.convert(yaml.load(read_text(path), yaml.CSafeLoader), kind, strict=False)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from None


class _Dumper(yaml.CSafeDumper):
    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, str) and "\n" in data:
            return self.represent_scalar("tag:yaml.org,2002:str", data, style="|")
        return super().represent_data(data)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def write_yaml(path: Path, record: object) -> None:
    data = msgspec.json.decode(msgspec.json.encode(record))
    write_bytes(path, yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=116).encode())
