"""GitHub's REST API for one repository, on loopback. githubkit's models, made from GitHub's API description,
complete and validate every payload."""

import json
import threading
import types
import typing
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from githubkit_schemas.latest import models
from pydantic import BaseModel

_PLAIN = {str: "x", int: 1, float: 1, bool: False, datetime: "2025-03-01T00:00:00Z"}
_MODELS = {
    "pulls": "PullRequestSimple",
    "reviews": "PullRequestReview",
    "comments": "PullRequestReviewComment",
    "releases": "Release",
    "issues": "Issue",
}


def _filler(kind):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return None if type(None) in arguments else _filler(arguments[0])
    if origin is typing.Literal:
        return arguments[0]
    if origin is list:
        return []
    return _required(kind) if issubclass(kind, BaseModel) else _PLAIN[kind]


def _required(model):
    return {f.alias or name: _filler(f.annotation) for name, f in model.model_fields.items() if f.is_required()}


def payload(model_name, **fields):
    model = getattr(models, model_name)
    body = _required(model) | fields
    model.model_validate(body)
    return body


def pull(number, title, body="", merged_at="2025-03-01T00:00:00Z"):
    return {"number": number, "title": title, "body": body, "merged_at": merged_at}


class GitHubServer:
    """`content` maps a path below the repository to the fields of its object or objects. `refusals` are
    `(status, headers)` pairs, given first. With `quota`, the rate limit is spent after so many requests."""

    def __init__(self, content, refusals=(), quota=None, page_size=100):
        self.content = {"": payload("FullRepository", stargazers_count=1234)}
        for path, found in content.items():
            model = _MODELS[next(part for part in reversed(path.split("/")) if part in _MODELS)]
            self.content[path] = (
                [payload(model, **f) for f in found] if type(found) is list else payload(model, **found)
            )
        self.refusals, self.quota, self.page_size, self.requests = list(refusals), quota, page_size, []
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                outer.requests.append((self.path, self.headers.get("Authorization")))
                status, headers, body = outer._answer(self.path)
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        # The cache is keyed by the URL, and the system may hand out a port twice.
        self.prefix = f"/{datetime.now():%s%f}"
        self.url = f"http://127.0.0.1:{self._server.server_port}{self.prefix}"

    def _answer(self, target):
        if self.refusals:
            return *self.refusals.pop(0), payload("BasicError", message="Refused")
        limit = {}
        if self.quota is not None:
            limit = {"x-ratelimit-remaining": max(self.quota - len(self.requests), 0), "x-ratelimit-reset": 2**32}
            if len(self.requests) > self.quota:
                return 403, limit, payload("BasicError", message="API rate limit exceeded")
        url = urlsplit(target)
        found = self.content.get(url.path.removeprefix(f"{self.prefix}/repos/acme/net").strip("/"))
        if found is None:
            return 404, limit, payload("BasicError", message="Not Found")
        if not isinstance(found, list):
            return 200, limit, found
        page = int(parse_qs(url.query).get("page", ["1"])[0])
        if page * self.page_size < len(found):
            limit["Link"] = f'<http://127.0.0.1:{self._server.server_port}{url.path}?page={page + 1}>; rel="next"'
        return 200, limit, found[(page - 1) * self.page_size :][: self.page_size]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
