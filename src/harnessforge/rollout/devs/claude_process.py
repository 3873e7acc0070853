"""Claude Code as a child process: an empty home, no tools of its own, and one MCP server, which is in this process."""

import json
import os
import queue
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from harnessforge.models import Model
from harnessforge.records.messages import Tool
from harnessforge.rollout.devs import claude_relay
from harnessforge.rollout.devs.mcp_tools import Answer, serve_tools
from harnessforge.rollout.wording import MCP_SERVER

_INHERITED = ("PATH", "LANG", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_FLAGS = (
    *("--print", "--bare", "--verbose", "--include-partial-messages", "--no-session-persistence"),
    *("--input-format", "stream-json", "--output-format", "stream-json"),
    *("--tools", "", "--disable-slash-commands", "--strict-mcp-config", "--allowedTools", f"mcp__{MCP_SERVER}"),
)


class Claude(NamedTuple):
    stdin: IO[bytes]
    lines: queue.SimpleQueue[bytes]
    """Its event stream. The end is an empty line."""
    errors: Path

    def next_line(self, deadline: float) -> bytes:
        try:
            return self.lines.get(timeout=max(0, deadline - time.monotonic()))
        except queue.Empty:
            raise TimeoutError from None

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
        servers = {
            "mcpServers": {
                MCP_SERVER: {"command": sys.executable, "args": ["-I", "-S", claude_relay.__file__, address]}
            }
        }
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
        assert process.stdin and process.stdout
        try:
            claude = Claude(process.stdin, queue.SimpleQueue(), errors)
            threading.Thread(target=_read, args=(process.stdout, claude.lines), daemon=True).start()
            yield claude
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            with suppress(OSError):
                process.stdin.close()
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


def _read(stream: IO[bytes], lines: queue.SimpleQueue[bytes]) -> None:
    with stream:
        for line in stream:
            lines.put(line)
    lines.put(b"")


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
