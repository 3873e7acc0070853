"""Lines of a Dockerfile, for any language. Whatever a value holds, it stays a value."""

import json
import re
import shlex
from collections.abc import Mapping

from harnessforge.errors import InputError

_PIECE = 15_000


def from_image(image: str) -> str:
    if not re.fullmatch(r"\w[\w./:@-]*", image):
        raise InputError(f"{image!r} is not the name of an image. Correct the base image in the sandbox settings.")
    return f"FROM {image}"


def run(script: str, *arguments: str) -> str:
    """A shell script, in the form that Docker passes on unchanged. It gets `arguments` as `$1` and so on."""
    words = ["bash", "-ec", script, *(["bash", *arguments] if arguments else [])]
    return f"RUN {json.dumps(words, ensure_ascii=False)}"


def write_file(path: str, text: str, *, program: bool = False) -> str:
    target = shlex.quote(path)
    script = f'mkdir -p "$(dirname {target})"; printf %s "$1" > {target}'
    return run(f"{script}; chmod +x {target}" if program else script, text)


def write_long_file(path: str, text: str) -> list[str]:
    """In pieces, since a line of a Dockerfile holds at most 64 KB."""
    first, *rest = [text[start : start + _PIECE] for start in range(0, len(text) or 1, _PIECE)]
    return [write_file(path, first), *(run(f'printf %s "$1" >> {shlex.quote(path)}', piece) for piece in rest)]


def variables(values: Mapping[str, str]) -> list[str]:
    """`PATH` goes in front of the image's own."""
    lines = []
    for name, value in values.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or re.search(r"[\n\r\0]", value):
            raise InputError(f"environment.variables: {name!r} needs a plain name and a value on one line.")
        escaped = re.sub(r'([\\"$])', r"\\\1", value)
        lines.append(f'ENV {name}="{escaped}{":${PATH}" if name == "PATH" else ""}"')
    return lines
