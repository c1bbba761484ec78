"""Sends requests to GitLab, and turns whatever goes wrong into a `ForgeError`."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import gitlab
from pydantic import BaseModel

from refinery._forge.interface import Address, ForgeError, Trouble

_Reply = TypeVar("_Reply", bound=BaseModel)
_ONCE: dict[str, Any] = {"obey_rate_limit": False, "max_retries": 0}
_TROUBLES = {
    401: (Trouble.LOGIN, "Run `glab auth login`, or renew the token."),
    403: (Trouble.RIGHTS, "The token needs the `api` scope, and its owner the Developer role."),
    404: (Trouble.MISSING, "Check forge.repository, and that the token's owner can see it."),
    408: (Trouble.AWAY, ""),
    429: (Trouble.RATE_LIMIT, ""),
}


class Answered(ForgeError):
    """GitLab answered with an error status."""

    http_status: int


class Api:
    def __init__(self, address: Address) -> None:
        self._address = address
        # As a bearer, both a personal token and the one from `glab auth login` are accepted.
        self._gitlab = gitlab.Gitlab(
            address.url, oauth_token=address.token, timeout=30, keep_base_url=True
        )
        # The library's errors leave out the headers, which say how long to wait.
        self._headers: Mapping[str, str] = {}
        self._gitlab.session.hooks["response"].append(self._keep_headers)

    def get(self, shape: type[_Reply], path: str) -> _Reply:
        with self._errors(path):
            return shape.model_validate_json(self._gitlab.http_request("get", path, **_ONCE).text)

    def find(self, shape: type[_Reply], path: str) -> _Reply | None:
        try:
            return self.get(shape, path)
        except ForgeError as error:
            if error.trouble is Trouble.MISSING:
                return None
            raise

    def every(self, shape: type[_Reply], path: str, **query: object) -> list[_Reply]:
        return self._list(shape, path, {"per_page": 100, **query}, get_all=True)

    def first(self, shape: type[_Reply], path: str, **query: object) -> _Reply | None:
        return next(iter(self._list(shape, path, {"per_page": 1, **query}, get_all=False)), None)

    def send(self, shape: type[_Reply], verb: str, path: str, **data: object) -> _Reply:
        with self._errors(path):
            reply = self._gitlab.http_request(verb, path, post_data=data, **_ONCE)
            return shape.model_validate_json(reply.text)

    def tail(self, path: str, size: int) -> str:
        with (
            self._errors(path),
            self._gitlab.http_request("get", path, streamed=True, **_ONCE) as reply,
        ):
            kept = b""
            for chunk in reply.iter_content(size):
                kept = (kept + chunk)[-size:]
        return kept.decode(errors="replace")

    def _list(
        self, shape: type[_Reply], path: str, query: dict[str, object], *, get_all: bool
    ) -> list[_Reply]:
        with self._errors(path):
            items = self._gitlab.http_list(path, query, get_all=get_all, **_ONCE)
            return [shape.model_validate(item) for item in items]

    def _keep_headers(self, reply: Any, **_: object) -> None:
        self._headers = reply.headers

    @contextmanager
    def _errors(self, path: str) -> Iterator[None]:
        url = self._address.url
        try:
            yield
        except gitlab.GitlabError as error:
            if error.response_code:
                raise self._answered(path, error.response_code, error.error_message) from None
            raise ForgeError(Trouble.AWAY, f"{url} sent a reply that cannot be read") from None
        except (ValueError, KeyError, TypeError):
            raise ForgeError(Trouble.AWAY, f"{url} sent a reply that cannot be read") from None
        except OSError as error:
            raise ForgeError(
                Trouble.AWAY, f"{url} does not answer ({type(error).__name__})"
            ) from None

    def _answered(self, path: str, status: int, said: object) -> Answered:
        usual = (Trouble.AWAY if status >= 500 else Trouble.REFUSED, "")
        trouble, hint = _TROUBLES.get(status, usual)
        message = f"{self._address.url} answered {status} for {path}"
        if trouble is not Trouble.AWAY:
            message += ": " + " ".join(str(said).replace(self._address.token, "***").split())[:300]
        error = Answered(trouble, message, hint, self._wait(60 if status == 429 else 0))
        error.http_status = status
        return error

    def _wait(self, usual: float) -> float:
        if (seconds := self._headers.get("Retry-After", "")).isdecimal():
            return float(seconds)
        if usual and (moment := self._headers.get("RateLimit-Reset", "")).isdecimal():
            return max(1.0, int(moment) - time.time())
        return usual
