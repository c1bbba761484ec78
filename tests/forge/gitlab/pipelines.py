"""The model's checks, arranged in pipelines as GitLab would have them."""

import zlib
from dataclasses import dataclass, field

from tests.forge.stand_in.model import Check, Repository

STATUS = {"pending": "running", "passed": "success", "failed": "failed"}


@dataclass
class Options:
    """What only a project on GitLab has."""

    levels: dict[str, int] = field(default_factory=dict)
    """Access that is inherited from a group."""
    squash_option: str = "default_off"
    merge_trains: bool = False
    merged_results: bool = False
    yaml_errors: dict[str, str] = field(default_factory=dict)
    """By commit."""
    internal_notes: set[int] = field(default_factory=set)


@dataclass
class Pipeline:
    """A check that is named `trigger/job` runs in a child pipeline."""

    project: Repository
    sha: str
    ref: str
    source: str
    checks: list[Check]
    prefix: str = ""
    yaml_errors: str | None = None

    @property
    def id(self):
        return zlib.crc32(f"{self.sha}{self.source}{self.prefix}".encode())

    @property
    def status(self):
        states = {c.state for c in self.checks if not (c.allow_failure and c.state == "failed")}
        if "pending" in states:
            return "running"
        return "failed" if "failed" in states or self.yaml_errors else "success"

    @property
    def updated_at(self):
        return max((check.at for check in self.checks), default=0)

    def own_checks(self):
        return [check for check in self.checks if "/" not in check.name.removeprefix(self.prefix)]

    def children(self):
        below = {}
        for check in self.checks:
            trigger, slash, _ = check.name.removeprefix(self.prefix).partition("/")
            if slash and not check.external:
                below.setdefault(self.prefix + trigger + "/", []).append(check)
        place = (self.project, self.sha, self.ref, "parent_pipeline")
        return [Pipeline(*place, checks, prefix) for prefix, checks in below.items()]


def pipelines_of(repository, options):
    """Those of a repository and of its forks. Each commit has one at most."""
    commits = dict.fromkeys([*(check.commit for check in repository.checks), *options.yaml_errors])
    return [pipeline_for(repository, options, commit) for commit in commits]


def pipeline_for(repository, options, commit):
    checks, errors = repository.checks_on(commit), options.yaml_errors.get(commit)
    if not (checks or errors):
        return None
    pull = next((p for p in repository.pulls.values() if _has_had(repository, p, commit)), None)
    source = "external" if checks and all(check.external for check in checks) else "push"
    if not pull:
        return Pipeline(repository, commit, repository.bare.default_branch, source, checks)
    if not options.merged_results:
        return Pipeline(pull.source, commit, pull.branch, source, checks, yaml_errors=errors)
    ref = f"refs/merge-requests/{pull.number}/merge"
    return Pipeline(pull.source, merge_of(commit), ref, "merge_request_event", checks)


def head_pipeline(repository, options, pull):
    """It stays what it was after a push, until the new head has one."""
    found = (pipeline_for(repository, options, commit) for commit in reversed(pull.heads))
    return next(filter(None, found), None)


def merge_of(commit):
    """Name the merge that a merged-result pipeline runs on. It is its own inverse."""
    return commit[::-1]


def _has_had(repository, pull, commit):
    return commit in pull.heads and commit != repository.branches.get(pull.base)
