"""Sends requests to GitHub's REST and GraphQL APIs, for one repository."""

import ssl
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode, urlsplit

import githubkit
import httpx
import truststore
from githubkit.exception import GitHubException, GraphQLFailed

from gastown import __version__
from refinery._forge.github.errors import explain
from refinery._forge.interface import Address

Json = dict[str, Any]

PAGE_INFO = "pageInfo { hasNextPage endCursor }"
_VERSION = {"X-GitHub-Api-Version": "2022-11-28"}  # The one that every Enterprise Server knows.
_TIMEOUT = 30.0
_DOWNLOAD_TIMEOUT = 120.0
_REMEMBERED_PAGES = 500


def api_root(url: str) -> str:
    host = urlsplit(url).netloc
    is_cloud = host == "github.com" or host.endswith(".ghe.com")
    return f"https://api.{host}/" if is_cloud else f"{url}/api/v3/"


def in_repository(fields: str, parameters: str = "") -> str:
    """Return a query for these fields of the repository."""
    return (
        f"query($owner: String!, $name: String!, {parameters})"
        f" {{ repository(owner: $owner, name: $name) {{ {fields} }} }}"
    )


class Api:
    """Uses githubkit's plain requests, since its models take seconds to import."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.owner, _, self.name = address.repository.partition("/")
        self._root = api_root(address.url)
        self._pages: dict[str, httpx.Response] = {}
        self._kit = githubkit.GitHub(
            address.token,
            base_url=self._root,
            user_agent=f"gastown/{__version__}",
            timeout=_TIMEOUT,
            # As `gh` does, trust the system's certificates, among which is a company's own.
            ssl_verify=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            event_hooks={"request": [self._keep_token_within_api]},
            auto_retry=False,
            http_cache=False,  # Its cache drops nothing, and a daemon runs for weeks.
        )

    def get(self, path: str) -> Any:
        return self._read(self._url(path)).json()

    def get_all(self, path: str, key: str | None = None, **query: str) -> list[Json]:
        """Return the items of all pages. Some lists come inside an object, under `key`."""
        url: str | None = f"{self._url(path)}?{urlencode(query | {'per_page': '100'})}"
        items: list[Json] = []
        while url:
            page = self._read(url)
            items += page.json()[key] if key else page.json()
            url = page.links.get("next", {}).get("url")
        return items

    def send(self, method: str, path: str, **body: object) -> Any:
        with self._explained():
            return self._kit.request(method, self._url(path), json=body, headers=_VERSION).json()

    def download_end(self, path: str, size: int) -> bytes:
        """Return the last bytes of a file, without ever holding much more of it."""
        end, deadline = bytearray(), time.monotonic() + _DOWNLOAD_TIMEOUT
        with self._explained(), self._kit:
            reply = self._kit.request("GET", self._url(path), headers=_VERSION, stream=True)
            for chunk in reply.iter_bytes():
                end += chunk
                del end[:-size]
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("the download is too slow")
        return bytes(end)

    def graphql(self, query: str, may_lack: Collection[str] = (), **variables: object) -> Json:
        """The fields in `may_lack` are None if they do not exist, or are hidden from us."""
        with self._explained():
            try:
                return self._kit.graphql.request(query, variables)
            except GraphQLFailed as failed:
                reply = failed.response
                if not reply.data or not all(
                    e.type in ("NOT_FOUND", "FORBIDDEN") and e.path and e.path[-1] in may_lack
                    for e in reply.errors or ()
                ):
                    raise
                return reply.data

    def repository(self, query: str, may_lack: Collection[str] = (), **variables: object) -> Json:
        """Run a query that `in_repository` made."""
        data = self.graphql(query, may_lack, owner=self.owner, name=self.name, **variables)
        return dict(data["repository"])

    def repository_pages(self, query: str, **variables: object) -> list[Json]:
        pages = self.graphql_pages(query, owner=self.owner, name=self.name, **variables)
        return [page["repository"] for page in pages]

    def graphql_pages(self, query: str, **variables: object) -> list[Json]:
        """The query takes `$cursor`, and the first object at each level leads to `PAGE_INFO`."""
        with self._explained():
            return list(self._kit.graphql.paginate(query, variables))

    def _url(self, path: str) -> str:
        return f"{self._root}repos/{self.address.repository}/{path}"

    def _read(self, url: str) -> httpx.Response:
        """Ask whether it has changed, since the answer "no" is free."""
        known = self._pages.get(url)
        condition = {"If-None-Match": known.headers["ETag"]} if known else {}
        with self._explained():
            page = self._kit.request("GET", url, headers=_VERSION | condition).raw_response
        if known and page.status_code == httpx.codes.NOT_MODIFIED:
            page = known
        self._pages.pop(url, None)
        if "ETag" in page.headers and page.content:
            self._pages[url] = page
        if len(self._pages) > _REMEMBERED_PAGES:
            del self._pages[next(iter(self._pages))]
        return page

    def _keep_token_within_api(self, request: httpx.Request) -> None:
        """A log is fetched from a signed address, which may be on the same host as the API."""
        if not str(request.url).startswith(str(httpx.URL(self._root.removesuffix("v3/")))):
            request.headers.pop("Authorization", None)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (GitHubException, httpx.HTTPError) as error:
            raise explain(error, self.address) from None  # The cause holds the request's headers.
