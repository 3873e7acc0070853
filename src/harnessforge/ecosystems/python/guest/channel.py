"""How a worker tells the supervisor what happens, as it happens: one JSON line an event, each with a password."""

from __future__ import annotations

import json
import os
from typing import Any


class Channel:
    def __init__(self, descriptor: int, password: str) -> None:
        self._descriptor, self._password, self._owner = descriptor, password, os.getpid()
        # Tests replace functions of `os` and `json`, and some fail before they put them back.
        self._write, self._getpid, self._encode = os.write, os.getpid, json.JSONEncoder().encode
        self.exit = os._exit

    def send(self, *event: Any) -> None:
        if self._getpid() != self._owner:
            return  # A test forked, and its child ran on into the runner.
        data = f"{self._password}{self._encode(event)}\n".encode()
        while data:
            data = data[self._write(self._descriptor, data) :]
