"""One long-lived bash inside a sandbox, which runs the commands that come over a pipe."""

import os
import re
import secrets
import select
import signal
import time
from collections.abc import Callable

from harnessforge.errors import SandboxError
from harnessforge.sandbox.launchers.base import Process
from harnessforge.sandbox.output import Output
from harnessforge.sandbox.protocol import CommandResult

TIMED_OUT = 124
KILLED = 128 + signal.SIGKILL
_START_SECONDS = 300

# It comes on standard input, so `ps` shows a plain bash, and on one line, so errors count the command's own lines.
# The end mark is read only after the command has ended: nothing that the command prints can hold it.
_SERVER = (
    "exec 2>/dev/null; while LC_ALL=C IFS= read -r -d '' __command; do "
    '(eval "unset __command; $__command") </dev/null 2>&1; __status=$?; '
    "IFS= read -r -d '' __mark; printf '%s%03d' \"$__mark\" $__status; unset __mark __status; done; exit\n"
)


class Shell:
    """Starts when first needed, and again after a timeout or a crash."""

    def __init__(self, launch: Callable[[], Process], setup: str, output_bytes: int) -> None:
        self._launch, self._setup, self._output_bytes = launch, setup, output_bytes
        self._process: Process | None = None

    def run(self, command: str, timeout: float) -> CommandResult:
        if "\0" in command:
            return CommandResult("bash: a command cannot hold a NUL byte\n", 2)
        try:
            process = self.start()
            _drop_waiting_output(process.output)
            return self._exchange(process, b"", command, timeout)
        except BaseException:
            self.stop()
            raise

    def start(self) -> Process:
        if self._process and self._process.alive():
            return self._process
        self.stop()
        process = self._process = self._launch()
        os.set_blocking(process.input, False)
        os.set_blocking(process.output, False)
        result = self._exchange(process, os.fsencode(f"{self._setup}; {_SERVER}"), ":", _START_SECONDS)
        if result.exit_code:
            raise SandboxError(f"The sandbox did not start: {result.output.strip() or 'it gave no answer'}")
        return process

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.stop()

    def _exchange(self, process: Process, first: bytes, command: str, timeout: float) -> CommandResult:
        mark = secrets.token_hex(16).encode()
        unsent = memoryview(first + command.encode(errors="replace") + b"\0" + mark + b"\0")
        output, held, deadline = Output(self._output_bytes), b"", time.monotonic() + timeout
        poller = select.poll()
        poller.register(process.output, select.POLLIN)
        poller.register(process.input, select.POLLOUT)
        while True:
            if unsent and not (unsent := _send(process.input, unsent)):
                poller.unregister(process.input)
            left = deadline - time.monotonic()
            poller.poll(min(max(left, 0), 3600) * 1000)
            chunk = _receive(process.output)
            held += chunk or b""
            before, found, after = held.partition(mark)
            if found and re.match(rb"\d{3}", after):
                output.add(before)
                return CommandResult(output.text(), int(after[:3]))
            if chunk == b"" or left <= 0:
                output.add(before)
                self.stop()
                return CommandResult(output.text(), KILLED if chunk == b"" else TIMED_OUT, timed_out=chunk != b"")
            # The mark may be split between two reads.
            output.add(held[: -len(mark) - 3])
            held = held[-len(mark) - 3 :]


def _send(pipe: int, data: memoryview) -> memoryview:
    """Writes what fits, and returns the rest."""
    try:
        return data[os.write(pipe, data) :]
    except BlockingIOError:
        return data
    except BrokenPipeError:
        return data[:0]


def _receive(pipe: int) -> bytes | None:
    """What is waiting, or None; empty once the sandbox has died."""
    try:
        return os.read(pipe, 1 << 16)
    except BlockingIOError:
        return None


def _drop_waiting_output(pipe: int) -> None:
    """What background processes printed between two commands belongs to neither. One of them may never stop."""
    for _ in range(64):
        if not _receive(pipe):
            break
