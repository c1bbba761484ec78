"""The stand-in for GitHub, laid out as an Enterprise Server is, with GitHub's rate limits."""

import hashlib
import json
import secrets
import time
from collections import Counter

from tests.forge.github import queries, rest
from tests.forge.github.descriptions import CLOUD, OLDEST_SERVER, description
from tests.forge.github.objects import Objects
from tests.forge.stand_in.server import Reply, StandIn
from tests.forge.stand_in.world import StandInWorld
from tests.forge.world import ME

HOURLY_ALLOWANCE = 5000
"""Of REST requests, and again of GraphQL points."""
_SECONDARY = "You have exceeded a secondary rate limit. Please wait a few minutes."


class GitHubWorld(StandInWorld):
    kind = "github"


class GitHubStandIn(StandIn):
    routes = rest.routes
    world_class = GitHubWorld
    pull_ref = "refs/pull/{}/head"
    shares_numbers = True

    def __init__(self, folder):
        # Read now, so that no request has to wait for them.
        description(CLOUD), description(OLDEST_SERVER), queries.schema()
        super().__init__(folder)
        self.admin = ME
        self.spent = Counter()
        """How much of the allowances `core` and `graphql` is used."""
        self.resets_at = int(time.time()) + 3600
        self.working_out_merges = False
        self.linear_history = False
        self.rules = []
        self.merge_queue = None
        """A list, if there is one."""
        self.unsent, self.hidden = set(), set()
        """The ids of comments and reviews that are pending, and of those that are minimized."""
        self.erased = set()
        """The texts that were deleted from an issue's history."""
        self.app_of, self.workflow_of = {}, {}
        """By the id of a check. By default it is a job of the one workflow of Actions."""
        self._stored = {}

    def store(self, content):
        """Return a signed address for it, on this same host."""
        path = f"/storage/{secrets.token_hex(8)}"
        self._stored[path] = content
        return self.url + path

    def fault_reply(self, fault):
        """There is one more fault: `rate_limit_in_words`, which no header tells of."""
        return {
            "rate_limit": Reply(403, {"message": _SECONDARY}, {"Retry-After": "60"}),
            "rate_limit_in_words": Reply(403, {"message": _SECONDARY}),
            "bad_token": Reply(401, {"message": "Bad credentials"}),
            "forbidden": Reply(403, {"message": "Resource not accessible by integration"}),
        }.get(fault) or super().fault_reply(fault)

    def answer(self, request):
        if request.path in self._stored:
            assert "Authorization" not in request.headers, "the token followed a redirect"
            return Reply(200, self._stored[request.path])
        if not request.account:
            return self.fault_reply("bad_token")
        assert request.headers["User-Agent"], "GitHub refuses a client that gives no name"
        is_query = (request.method, request.path) == ("POST", "/api/graphql")
        resource = "graphql" if is_query else "core"
        if self.spent[resource] >= HOURLY_ALLOWANCE:
            error = {"message": "API rate limit exceeded"}
            errors = {"errors": [error | {"type": "RATE_LIMITED"}]}
            reply = Reply(200, errors) if is_query else Reply(403, error)
        else:
            reply = self._query(request) if is_query else self._rest(request)
        reply.headers |= {
            "X-RateLimit-Resource": resource,
            "X-RateLimit-Remaining": max(0, HOURLY_ALLOWANCE - self.spent[resource]),
            "X-RateLimit-Reset": self.resets_at,
        }
        return reply

    def check(self, template, request, reply):
        operation = (request.method, template.removeprefix(rest.ROOT))
        for name in (CLOUD, OLDEST_SERVER):
            description(name).check_request(*operation, request.query, request.json)
        reply.data = description(CLOUD).completed(*operation, reply.status, reply.data)
        description(CLOUD).check_reply(*operation, reply.status, reply.data)

    def _query(self, request):
        query, root = request.json["query"], Objects(self, request.account.login).root()
        self.spent["graphql"] += queries.points(query)
        return Reply(200, queries.run(query, request.json.get("variables"), root))

    def _rest(self, request):
        """Each request counts as one, unless it is answered with 304."""
        assert request.headers["X-GitHub-Api-Version"] == "2022-11-28"
        reply = super().answer(request)
        if (request.method, reply.status) == ("GET", 200):
            tag = f'W/"{hashlib.sha256(json.dumps(reply.data).encode()).hexdigest()}"'
            if request.headers["If-None-Match"] == tag:
                return Reply(304, b"", {"ETag": tag})
            reply.headers["ETag"] = tag
        self.spent["core"] += 1
        return reply


server = GitHubStandIn
