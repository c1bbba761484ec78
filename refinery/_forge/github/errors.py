"""Turns whatever goes wrong with GitHub into a `ForgeError`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from githubkit.exception import GraphQLFailed, RateLimitExceeded, RequestError, RequestFailed

from gastown._core.console.text import one_line
from refinery._forge.interface import Address, ForgeError, Trouble

_LEAST_WAIT = 60.0  # What GitHub asks for when it names no time.
_BY_STATUS = {
    401: Trouble.LOGIN,
    403: Trouble.RIGHTS,
    404: Trouble.MISSING,
    408: Trouble.AWAY,
    410: Trouble.MISSING,
    429: Trouble.RATE_LIMIT,
}
_BY_TYPE = {
    "NOT_FOUND": Trouble.MISSING,
    "FORBIDDEN": Trouble.RIGHTS,
    "INSUFFICIENT_SCOPES": Trouble.RIGHTS,
    "UNPROCESSABLE": Trouble.REFUSED,
}
_WORDS = {
    Trouble.LOGIN: ("does not accept the token", "Run `gh auth login`, or renew the token."),
    Trouble.RIGHTS: ("denies a right", "Give it to the account, and to its token."),
    Trouble.RATE_LIMIT: ("asks for a pause", "Wait until its rate limit is over."),
    Trouble.AWAY: ("gave no usable answer", "If this lasts, check the network and forge.url."),
    Trouble.MISSING: ("cannot find it", "Check that it exists, and that the token may see it."),
    Trouble.REFUSED: ("refused", "Mend what it names."),
}


class GitHubError(ForgeError):
    http_status = 0
    """That of a REST reply."""


def explain(error: Exception, address: Address) -> GitHubError:
    trouble, cause = _classify(error)
    what, hint = _WORDS[trouble]
    cause = one_line(cause.replace(address.token, "[token]"), 300)
    where = f"{urlsplit(address.url).netloc}/{address.repository}"
    explained = GitHubError(trouble, f"GitHub {what} ({where}): {cause}", hint)
    if trouble is Trouble.RATE_LIMIT:
        named = error.retry_after.total_seconds() if isinstance(error, RateLimitExceeded) else 0
        explained.wait = named or _LEAST_WAIT
    if isinstance(error, RequestFailed):
        explained.http_status = error.response.status_code
    return explained


@contextmanager
def readable() -> Iterator[None]:
    """Take a reply that is empty, or not of the documented form, for no answer."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError):
        message = "GitHub sent a reply that cannot be read"
        raise ForgeError(Trouble.AWAY, message, _WORDS[Trouble.AWAY][1]) from None


def _classify(error: Exception) -> tuple[Trouble, str]:
    if isinstance(error, GraphQLFailed) and error.response.errors:
        first = error.response.errors[0]
        is_limit = "rate limit" in first.message.lower()
        trouble = Trouble.RATE_LIMIT if is_limit else _BY_TYPE.get(first.type or "", Trouble.AWAY)
        return trouble, first.message
    if not isinstance(error, RequestFailed):
        cause = error.exc if isinstance(error, RequestError) else error
        return Trouble.AWAY, str(cause) or type(cause).__name__
    status, said = error.response.status_code, _said(error)
    # A secondary limit may come as a 403 with nothing but its words to tell it by.
    if isinstance(error, RateLimitExceeded) or (status == 403 and "rate limit" in said.lower()):
        return Trouble.RATE_LIMIT, said
    if status >= 500 or (status != 404 and "Authorization" not in error.request.headers):
        return Trouble.AWAY, said  # The store of logs can say nothing about our token.
    return _BY_STATUS.get(status, Trouble.REFUSED), said


def _said(error: RequestFailed) -> str:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        body = error.response.json()
        details = [_detail(each) for each in body.get("errors", ())]
        return "; ".join([body["message"], *details] if "message" in body else details)
    return f"HTTP {error.response.status_code}"


def _detail(error: str | dict[str, str]) -> str:
    if isinstance(error, str):
        return error
    return error.get("message") or f"{error.get('field')} is {error.get('code')}"
