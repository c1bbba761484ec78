"""Requests to Gitea's API, with its pages and its failures.

They are made with httpx. The libraries for Gitea have no reviews, statuses or merges, and the one
for Forgejo has no logs of jobs.
"""

import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from itertools import count
from typing import Any, ParamSpec, TypeVar

import httpx
import truststore

from gastown._core.console.text import one_line
from refinery._forge.interface import Address, ForgeError, Trouble

_TIMEOUT = 30.0
_PAGE_SIZE = 50
_LONGEST_TEXT = 1 << 20
_USUAL_WAIT = 60.0
_TROUBLES = {
    401: (Trouble.LOGIN, "Renew the token, or check forge.token_command."),
    403: (Trouble.RIGHTS, "The token needs write:repository, write:issue and read:user."),
    404: (Trouble.MISSING, "Check that it exists, and that the token's account can see it."),
    429: (Trouble.RATE_LIMIT, ""),
}

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Rejected(ForgeError):
    def __init__(self, status: int, trouble: Trouble, message: str, hint: str, wait: float) -> None:
        super().__init__(trouble, message, hint, wait)
        self.http_status = status


def reads_replies(method: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Take a reply of the wrong shape for a forge that is away, as behind a proxy's own page."""

    @wraps(method)
    def guarded(*args: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        try:
            return method(*args, **options)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ForgeError(
                Trouble.AWAY, "cannot read Gitea's reply", "Check forge.url and forge.kind."
            ) from error

    return guarded


class Api:
    """A path that starts with a slash is the server's, and any other is the repository's."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._client = httpx.Client(
            timeout=_TIMEOUT,
            limits=httpx.Limits(max_keepalive_connections=0),  # Nobody closes a forge.
            verify=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT),  # As git does, for a firm's CA.
        )

    def get(self, path: str, **query: str | int) -> Any:
        with self._reply("GET", path, query) as reply:
            reply.read()
        return reply.json()

    def send(self, method: str, path: str, body: Mapping[str, object]) -> Any:
        with self._reply(method, path, body=body) as reply:
            reply.read()
        return reply.json() if reply.content else None

    def pages(self, path: str, key: str = "", **query: str | int) -> Iterator[Any]:
        """Yield the items of a list, which is under `key` if the reply is an object.

        Only an empty page is sure to be the last: a server may cut pages shorter than was asked,
        and some lists give the page's length as their total.
        """
        last = None
        for page in count(1):
            reply = self.get(path, **query, page=page, limit=_PAGE_SIZE)
            items = (reply[key] if key else reply) or []
            if not isinstance(items, list):
                raise TypeError("not a list")
            if not items or items == last:  # Some lists come whole, whatever page is asked for.
                return
            yield from items
            last = items

    def tail(self, path: str) -> str:
        with self._reply("GET", path) as reply:
            return _end_of(reply)

    def public_page(self, path: str) -> str:
        """Read one of the repository's web pages, which take no token. It is "" if refused."""
        url = f"{self._address.url}/{self._address.repository}/{path}"
        with self._reaching(), self._client.stream("GET", url) as reply:
            return _end_of(reply) if reply.is_success else ""

    @contextmanager
    def _reply(
        self,
        method: str,
        path: str,
        query: Mapping[str, str | int] | None = None,
        body: Mapping[str, object] | None = None,
    ) -> Iterator[httpx.Response]:
        if not path.startswith("/"):
            path = f"/repos/{self._address.repository}/{path}".rstrip("/")
        url = f"{self._address.url}/api/v1{path}"
        login = {"Authorization": f"token {self._address.token}"}
        with (
            self._reaching(),
            self._client.stream(method, url, params=query, json=body, headers=login) as reply,
        ):
            if not reply.is_success:
                raise self._rejection(reply, f"{method} {path}")
            yield reply

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            cause = self._shown(str(error) or type(error).__name__)
            message = f"cannot reach {self._address.url}: {cause}"
            raise ForgeError(Trouble.AWAY, message, "Check the network and forge.url.") from None

    def _rejection(self, reply: httpx.Response, request: str) -> Rejected:
        status = reply.status_code
        reply.read()
        try:
            said = str(reply.json()["message"])
        except (LookupError, TypeError, ValueError):
            said = reply.reason_phrase
        trouble, hint = _TROUBLES.get(
            status, (Trouble.AWAY if status >= 500 else Trouble.REFUSED, "")
        )
        if reply.is_redirect:  # It is not followed, since the token is for this address alone.
            trouble, hint = Trouble.MISSING, "If it has moved, correct the remote or forge.url."
        asked = reply.headers.get("Retry-After", "")
        wait = float(asked) if asked.isdecimal() else _USUAL_WAIT * (status == 429)
        message = f"{self._address.url} answered {status} to {request}: {self._shown(said)}"
        return Rejected(status, trouble, message, hint, wait)

    def _shown(self, text: str) -> str:
        return one_line(text.replace(self._address.token, "[token]"), 300)


def _end_of(reply: httpx.Response) -> str:
    kept = b""
    for chunk in reply.iter_bytes(_LONGEST_TEXT):
        kept = (kept + chunk)[-_LONGEST_TEXT:]
    return kept.decode(errors="replace")
