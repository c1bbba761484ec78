"""A stand-in for GitLab, whose projects are in a subgroup."""

from tests.forge.gitlab.pipelines import Options
from tests.forge.gitlab.reference import ENDPOINTS, faults_in
from tests.forge.gitlab.routes import routes
from tests.forge.stand_in.server import StandIn
from tests.forge.stand_in.world import StandInWorld


class GitLabWorld(StandInWorld):
    kind = "gitlab"
    owner = "acme/web"

    @property
    def options(self):
        return self.server.options_of(self.model)


class GitLabStandIn(StandIn):
    routes = routes
    world_class = GitLabWorld
    pull_ref = "refs/merge-requests/{}/head"
    shares_numbers = False

    def __init__(self, folder):
        super().__init__(folder)
        self._options = {}

    def options_of(self, repository):
        return self._options.setdefault(repository.id, Options())

    def check(self, template, request, reply):
        parameters, shape = ENDPOINTS[f"{request.method} {template.removeprefix('/api/v4')}"]
        faults = faults_in(request.query | request.json, parameters, "request")
        faults += faults_in(reply.data, shape, "reply") if reply.status < 300 else []
        assert not faults, faults


server = GitLabStandIn
