"""Claude Code as a child process: an empty home, no tools of its own, and one MCP server, which is in this process."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from harnessforge.models import Model
from harnessforge.records.messages import Tool
from harnessforge.rollout.devs.mcp_tools import Answer, serve_tools
from harnessforge.rollout.wording import MCP_SERVER

_INHERITED = ("PATH", "LANG", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_FLAGS = (
    *("--print", "--bare", "--verbose", "--include-partial-messages", "--no-session-persistence"),
    *("--input-format", "stream-json", "--output-format", "stream-json"),
    *("--tools", "", "--disable-slash-commands", "--strict-mcp-config", "--allowedTools", f"mcp__{MCP_SERVER}"),
)
_RELAY = """
import os, socket, sys, threading
link = socket.socket(socket.AF_UNIX)
link.connect(sys.argv[1])
def upstream():
    while data := os.read(0, 65536):
        link.sendall(data)
    link.shutdown(socket.SHUT_WR)
threading.Thread(target=upstream, daemon=True).start()
while data := link.recv(65536):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
"""
"""What Claude Code starts as its MCP server: it joins its standard streams to our socket."""


class Claude(NamedTuple):
    stdin: IO[bytes]
    events: IO[bytes]
    errors: Path

    def say(self, text: str) -> None:
        # If it has died, its event stream ends and says so.
        with suppress(BrokenPipeError):
            self.stdin.write(
                json.dumps({"type": "user", "message": {"role": "user", "content": text}}).encode() + b"\n"
            )
            self.stdin.flush()


@contextmanager
def running_claude(program: str, model: Model, system: str, tools: Sequence[Tool], answer: Answer) -> Iterator[Claude]:
    with tempfile.TemporaryDirectory(prefix="hf-claude-") as folder, socket.socket(socket.AF_UNIX) as listener:
        home, address, errors = Path(folder, "home"), f"{folder}/mcp", Path(folder, "errors")
        home.mkdir()
        listener.bind(address)
        listener.listen()
        threading.Thread(target=_serve, args=(listener, tools, answer), daemon=True).start()
        servers = {"mcpServers": {MCP_SERVER: {"command": sys.executable, "args": ["-I", "-S", "-c", _RELAY, address]}}}
        options = ["--mcp-config", json.dumps(servers), "--model", model.address.model, "--system-prompt", system]
        options += ["--effort", effort] if (effort := model.settings.reasoning_effort) else []
        with errors.open("wb") as log:
            process = subprocess.Popen(
                [program, *_FLAGS, *options],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=home,
                env=_environment(model, home),
                start_new_session=True,
            )
        try:
            assert process.stdin and process.stdout
            yield Claude(process.stdin, process.stdout, errors)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


def _serve(listener: socket.socket, tools: Sequence[Tool], answer: Answer) -> None:
    # The link breaks when the process is stopped.
    with suppress(OSError, ExceptionGroup), listener.accept()[0] as link:
        streams = [link.makefile("r", encoding="utf-8"), link.makefile("w", encoding="utf-8")]
        serve_tools(tools, answer, streams)


def _environment(model: Model, home: Path) -> dict[str, str]:
    address, settings = model.address, model.settings
    inherited = _INHERITED if address.local else _INHERITED + _PROXIES
    variables = {
        **{name: os.environ.get(name) for name in inherited},
        "HOME": home,
        "TMPDIR": home,
        "ANTHROPIC_API_KEY": address.key,
        "ANTHROPIC_BASE_URL": address.base_url,
        "API_TIMEOUT_MS": int(settings.timeout * 1000),
        "CLAUDE_CODE_MAX_RETRIES": settings.retries,
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": settings.max_tokens,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1,
        "ENABLE_TOOL_SEARCH": "false",
    }
    return {name: str(value) for name, value in variables.items() if value is not None}
