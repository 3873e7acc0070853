"""An environment over HTTP: each of its four methods is a POST of its arguments as JSON."""

import hmac
import logging
import re
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

import msgspec
from msgspec import Struct

from harnessforge.api.rl.exchange import TOKEN_VARIABLE, Action, CallProtocol, Episodes
from harnessforge.errors import BusyError, ForgeError, InputError
from harnessforge.models.address import is_loopback

log = logging.getLogger(__name__)

_LARGEST_REQUEST = 64 << 20
_SHORTEST_TOKEN = 16


class _Tasks(Struct, forbid_unknown_fields=True):
    stuck_points: bool = False
    protocol: CallProtocol = "tools"


class _Reset(Struct, forbid_unknown_fields=True):
    tasks: list[str]
    protocol: CallProtocol = "tools"
    model: str | None = None


class _Step(Struct, forbid_unknown_fields=True):
    actions: dict[str, Action]


class _End(Struct, forbid_unknown_fields=True):
    episodes: list[str]


_METHODS: dict[str, type[Struct]] = {"/tasks": _Tasks, "/reset": _Reset, "/step": _Step, "/end": _End}


class EnvironmentServer(ThreadingHTTPServer):
    """Whoever can reach it can run commands in a sandbox, so any address but loopback needs `token`."""

    request_queue_size = 1024

    def __init__(self, environment: Episodes, host: str, port: int, token: str | None) -> None:
        if (token or not is_loopback(host)) and len(token or "") < _SHORTEST_TOKEN:
            raise InputError(
                f"Serving on {host} needs a token of {_SHORTEST_TOKEN} characters or more. Set {TOKEN_VARIABLE}, "
                "here and for the trainer."
            )
        self.environment, self.token = environment, token
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise InputError(f"Cannot listen on {host}, port {port}: {error}. Give another --host or --port.") from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_port}"

    def server_bind(self) -> None:
        # The inherited one looks the host's name up, which hangs on a machine with no network.
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]


class _Handler(BaseHTTPRequestHandler):
    server: EnvironmentServer
    timeout, disable_nagle_algorithm, wbufsize = 60, True, -1

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)

    def do_POST(self) -> None:
        status, answer = self._refusal() or self._call()
        body = msgspec.json.encode(answer if status == 200 else {"error": answer})
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def _refusal(self) -> tuple[int, object] | None:
        headers, token = self.headers, self.server.token
        if token and not hmac.compare_digest(headers.get("Authorization", "").encode(), f"Bearer {token}".encode()):
            return 401, f"The token is missing or wrong. Set {TOKEN_VARIABLE} to the server's."
        # A web page can send requests to loopback too, but it cannot hide where it comes from.
        if "Origin" in headers or not (token or is_loopback(re.sub(r":\d+$", "", headers.get("Host", "")).strip("[]"))):
            return 403, "Requests from web pages, or under another host name, are refused. Use 127.0.0.1."
        if self.command != "POST" or self.path not in _METHODS:
            return 404, f"POST to one of {', '.join(_METHODS)}."
        if (
            not re.fullmatch(r"[0-9]{1,12}", length := headers.get("Content-Length", "0"))
            or int(length) > _LARGEST_REQUEST
        ):
            return 413, f"A request may hold {_LARGEST_REQUEST >> 20} MB. Send a smaller batch."
        return None

    def _call(self) -> tuple[int, object]:
        body = self.rfile.read(int(self.headers.get("Content-Length", "0")))
        try:
            request = msgspec.json.decode(body or b"{}", type=_METHODS[self.path])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            return 400, f"The request is not valid: {error}. See docs/rl.md."
        try:
            return 200, getattr(self.server.environment, self.path[1:])(**msgspec.structs.asdict(request))
        except (ForgeError, OSError) as error:
            return 400 if isinstance(error, InputError) else 429 if isinstance(error, BusyError) else 500, str(error)
