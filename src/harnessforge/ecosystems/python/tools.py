"""Runs uv on the host, where it may only handle wheels, and anything else in a sandbox for builds."""

import threading
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from uv import find_uv_bin

from harnessforge.ecosystems.tools import Done, confined, run
from harnessforge.errors import BuildError

PIP_SHIM = '#!/bin/sh\nexec uv pip "$@"\n'
_LOOKUP = threading.Lock()
_NETWORK = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS")
_VARIABLES = {
    "PATH": "/opt/env/bin:/opt/tools",
    "VIRTUAL_ENV": "/opt/env",
    "UV_LINK_MODE": "copy",
    "UV_NO_PROGRESS": "1",
}


class UnreachableError(BuildError):
    def __init__(self, log: str) -> None:
        super().__init__(f"The package index cannot be used:\n{log}\nCheck the network and uv's settings.")


@cache
def _uv_program() -> str:
    with _LOOKUP:  # It reads `sysconfig`, whose first use is not safe from several threads.
        return find_uv_bin()


def uv(*arguments: str, folder: Path | None = None) -> Done:
    return run([_uv_program(), "--color=never", "--no-progress", *arguments], folder)


def confined_with_uv(
    command: Sequence[str], read_only: Mapping[str, Path], writable: Mapping[str, Path], *, network: bool = True
) -> Done:
    with_uv = {**read_only, "/opt/tools/uv": Path(_uv_program())}
    return confined(command, with_uv, writable, network=network, variables=_VARIABLES, passed=_NETWORK)
