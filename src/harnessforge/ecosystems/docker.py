"""Lines of a Dockerfile, for any language. Whatever a value holds, it stays a value."""

import json
import re
import shlex
from collections.abc import Mapping

from harnessforge.errors import InputError

APT = "apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends"
# Whole lines where they fit, so that an export's search for secrets meets none that is cut in two.
_PIECE = re.compile(r".{1,5000}(?:\n|\Z)|.{1,5000}", re.DOTALL)
_LINE_BYTES = 60_000
_APPEND = 'while [ $# -gt 0 ]; do mkdir -p "$(dirname "$1")"; printf %s "$2" >> "$1"; shift 2; done'
_KEEP_PATH = r"""mkdir -p /etc/profile.d; printf 'export PATH=%q\n' "$PATH" > /etc/profile.d/workspace-path.sh"""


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


def write_files(files: Mapping[str, str]) -> list[str]:
    """New files of any number and size. A line of a Dockerfile holds at most 64 KB, and an image about 120 steps."""
    lines: list[list[str]] = []
    room = 0
    for path, text in files.items():
        for piece in _PIECE.findall(text) or [""]:
            pair = [path, piece]
            size = len(json.dumps(pair, ensure_ascii=False).encode())
            if size > room:
                lines.append([])
                room = _LINE_BYTES
            lines[-1] += pair
            room -= size
    return [run(_APPEND, *pairs) for pairs in lines]


def variables(values: Mapping[str, str]) -> list[str]:
    """`PATH` goes in front of the image's own, also in a login shell, where Debian would reset it."""
    lines = []
    for name, value in values.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or re.search(r"[\n\r\0]", value):
            raise InputError(f"environment.variables: {name!r} needs a plain name and a value on one line.")
        escaped = re.sub(r'([\\"$])', r"\\\1", value)
        lines.append(f'ENV {name}="{escaped}{":${PATH}" if name == "PATH" else ""}"')
    return [*lines, run(_KEEP_PATH)] if "PATH" in values else lines
