"""An HTTP server on loopback, with routes, pages, faults, and git's own protocol."""

import base64
import json
import re
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.forge.stand_in.model import Account, Hub
from tests.forge.stand_in.repos import run_git

_GIT_PATH = re.compile(r"/(.+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)")


@dataclass
class Request:
    method: str
    path: str
    """Still quoted."""
    query: dict[str, str]
    raw_query: str
    headers: Message
    body: bytes
    account: Account | None = None
    status: int | None = None
    """That of the reply."""

    @property
    def json(self):
        return json.loads(self.body) if self.body else {}


@dataclass
class Reply(Exception):
    """A route returns or raises one. It may also return plain data, for a 200."""

    status: int = 200
    data: object = b""
    """Bytes are sent as they are, and anything else as JSON."""
    headers: dict[str, str] = field(default_factory=dict)


class Routes:
    """Used as `@routes("GET", "/repos/{owner}/{name}")` on `def _(server, request, owner, name)`.

    A part that is all digits is passed as an int, if its name is `number` or ends in `id`.
    """

    def __init__(self):
        self._routes = []

    def __call__(self, method, template):
        pattern = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template))

        def add(handle):
            self._routes.append((method, pattern, template, handle))
            return handle

        return add

    def find(self, method, path):
        """Return the template, the function and its arguments, or None."""
        for wanted, pattern, template, handle in self._routes:
            if wanted == method and (match := pattern.fullmatch(path)):
                parts = {name: _part(name, text) for name, text in match.groupdict().items()}
                return template, handle, parts
        return None


def _part(name, text):
    is_number = text.isdigit() and (name == "number" or name.endswith("id"))
    return int(text) if is_number else unquote(text)


class StandIn:
    """A context manager. A kind's subclass sets the attributes below, and may extend `answer`.

    Git needs no login unless `is_private` is set, and no fault but `away` touches it.
    """

    routes: Routes
    world_class: type
    pull_ref: str
    shares_numbers: bool
    """Whether issues and pull requests are numbered in one series."""

    def __init__(self, folder):
        self.hub = Hub(folder, pull_ref=self.pull_ref, shares_numbers=self.shares_numbers)
        self.lock = threading.RLock()
        self.page_size = 3
        self.away = self.is_private = False
        self.requests = []
        """Each request to the API, in order."""
        self.complaints = []
        """What broke the forge's reference, or the stand-in. They fail the test at the end."""
        self._faults = []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.stand_in = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
        assert not self.complaints, "\n".join(self.complaints)

    def new_world(self, checkout):
        return self.world_class(self, checkout)

    def fail_next(self, fault, times=1, *, matching=""):
        """Fail the next requests whose `METHOD /path` matches.

        `fault` is 5xx, rate_limit, bad_token, forbidden or empty, or else lost_reply, where the
        request takes effect and the connection is then dropped.
        """
        with self.lock:
            self._faults += [(fault, matching)] * times

    def fault_reply(self, fault):
        return {
            "5xx": Reply(502, b"<html>Bad Gateway</html>", {"Content-Type": "text/html"}),
            "rate_limit": Reply(429, {"message": "Retry later"}, {"Retry-After": "60"}),
            "bad_token": Reply(401, {"message": "401 Unauthorized"}),
            "forbidden": Reply(403, {"message": "403 Forbidden"}),
            "empty": Reply(200, b"", {"Content-Type": "application/json"}),
        }[fault]

    def token_of(self, request):
        return request.headers.get("Authorization", "").rpartition(" ")[2]

    def answer(self, request):
        if not request.account:
            return self.fault_reply("bad_token")
        found = self.routes.find(request.method, request.path)
        assert found, "there is no such route"
        template, handle, parts = found
        try:
            reply = handle(self, request, **parts)
        except Reply as raised:
            reply = raised
        reply = reply if isinstance(reply, Reply) else Reply(200, reply)
        self.check(template, request, reply)
        return reply

    def check(self, template, request, reply):
        """Assert that both agree with the forge's reference."""

    def page(self, request, items):
        """Return the page that was asked for, with a link to the next."""
        size = min(int(request.query.get("per_page", 20)), self.page_size)
        number = int(request.query.get("page", 1))
        headers = {}
        if number * size < len(items):
            others = [pair for pair in parse_qsl(request.raw_query) if pair[0] != "page"]
            query = urlencode([*others, ("page", number + 1)])
            headers["Link"] = f'<{self.url}{request.path}?{query}>; rel="next"'
        return Reply(200, items[(number - 1) * size : number * size], headers)

    def serve(self, request):
        """Return None to drop the connection."""
        if self.away:
            return None
        with self.lock:
            try:
                if match := _GIT_PATH.fullmatch(request.path):
                    return self._serve_git(request, *match.groups())
                return self._serve_api(request)
            except Exception:
                self.complaints.append(f"{request.method} {request.path}: {traceback.format_exc()}")
                return Reply(500, {"message": "The stand-in has a complaint"})

    def _serve_api(self, request):
        self.requests.append(request)
        request.account = self.hub.owner_of(self.token_of(request))
        fault = self._take_fault(f"{request.method} {request.path}")
        reply = self.answer(request) if fault in (None, "lost_reply") else self.fault_reply(fault)
        request.status = reply.status
        return None if fault == "lost_reply" else reply

    def _take_fault(self, line):
        for place, (_, matching) in enumerate(self._faults):
            if re.search(matching, line):
                return self._faults.pop(place)[0]
        return None

    def _serve_git(self, request, name, service):
        if not (repository := self.hub.repositories.get(name)):
            return Reply(404)
        password = base64.b64decode(self.token_of(request)).decode().partition(":")[2]
        if self.is_private and not self.hub.owner_of(password):
            return Reply(401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        env = {
            "GIT_PROJECT_ROOT": str(self.hub.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": f"/{name}.git/{service}",
            "REQUEST_METHOD": request.method,
            "QUERY_STRING": request.raw_query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        done = run_git(self.hub.folder, "http-backend", check=False, env=env, stdin=request.body)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        if service == "git-receive-pack":
            self.hub.notice_push(repository)
        return Reply(int(headers.pop("Status", "200")[:3]), body, headers)


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        parts = urlsplit(self.path)
        query = dict(parse_qsl(parts.query, keep_blank_values=True))
        request = Request(self.command, parts.path, query, parts.query, self.headers, self._body())
        if not (reply := self.server.stand_in.serve(request)):
            return
        is_raw = isinstance(reply.data, bytes)
        body = reply.data if is_raw else json.dumps(reply.data).encode()
        kind = "text/plain" if is_raw else "application/json"
        self.send_response(reply.status)
        headers = {"Content-Type": kind, "Content-Length": len(body)} | reply.headers
        for name, value in headers.items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # Tests kill their clients.
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *_):
        pass
