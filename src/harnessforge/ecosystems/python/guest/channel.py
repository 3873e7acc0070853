"""How a worker tells the supervisor what happens, as it happens: one JSON line an event, each with a password."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from typing import Any, NoReturn


class Channel:
    def __init__(self, descriptor: int, password: str) -> None:
        self._descriptor, self._password, self._owner = descriptor, password, os.getpid()
        # Tests replace functions of `os` and `json`, and some fail before they put them back.
        self._write, self._getpid, self._encode = os.write, os.getpid, json.JSONEncoder().encode
        self._exit = os._exit

    def send(self, *event: Any) -> None:
        if self._getpid() != self._owner:
            return  # A test forked, and its child ran on into the runner.
        data = f"{self._password}{self._encode(event)}\n".encode()
        while data:
            data = data[self._write(self._descriptor, data) :]

    def finish(self) -> NoReturn:
        """Ends the worker at once."""
        with contextlib.suppress(Exception):
            sys.stdout.flush()
            sys.stderr.flush()
        self._exit(0)
