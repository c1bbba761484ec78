"""Reads a commit's checks from GitLab's pipelines, and the logs of their jobs."""

import re
from dataclasses import replace

from refinery._forge.gitlab.api import Api
from refinery._forge.gitlab.replies import Commit, Job, MergeRequest, Pipeline, Status
from refinery._forge.interface import ForgeError, Trouble
from refinery._forge.records import Check, CheckState

_ENDED = {
    "success": CheckState.PASSED,
    "failed": CheckState.FAILED,
    "canceled": CheckState.SKIPPED,
    "skipped": CheckState.SKIPPED,
}
_NOT_GREEN = (CheckState.FAILED, CheckState.PENDING)
_JOB = re.compile(r"/projects/\d+/jobs/\d+")
_SECTION = re.compile(r"(?:\x1b\[0K)?section_(?:start|end):\d+:[^\r\n]*\r\x1b\[0K")
_LONGEST_LOG = 1 << 20


def is_running(pipeline: Pipeline) -> bool:
    return pipeline.status not in (*_ENDED, "manual")


def latest_change(api: Api, project: int) -> str:
    """Return a text that changes when any pipeline of the project starts or changes its status."""
    latest = api.first(Pipeline, f"/projects/{project}/pipelines", order_by="updated_at")
    return latest.model_dump_json() if latest else ""


def checks_on(api: Api, project: int, commit: str, request: MergeRequest | None) -> list[Check]:
    pipelines = _pipelines(api, project, commit, request)
    # A project that has only another service's CI forbids everyone to ask for jobs.
    runs = [run for each in pipelines if each.source != "external" for run in _jobs(api, each)]
    runs += _external(api, pipelines, known={number for number, _ in runs})
    checks = list({check.name: check for _, check in sorted(runs, key=lambda run: run[0])}.values())
    # A pipeline has no jobs while it is being made, or if its configuration is wrong.
    if pipelines and not any(check.state in _NOT_GREEN for check in checks):
        whole = _as_check(pipelines[-1])
        checks += [whole] if whole.state in _NOT_GREEN else []
    return checks


def log_of(api: Api, check: Check) -> str:
    if not _JOB.fullmatch(check.id):
        return ""
    try:
        return _SECTION.sub("", api.tail(f"{check.id}/trace", _LONGEST_LOG))
    except ForgeError as error:
        if error.trouble is Trouble.MISSING:
            return ""
        raise


def _pipelines(api: Api, project: int, commit: str, request: MergeRequest | None) -> list[Pipeline]:
    """Return the latest pipeline of each kind for a commit, oldest first."""
    # A fork's pipelines run in the fork, unless a maintainer starts one upstream.
    projects = {project, (request and request.source_project_id) or project}
    found = [
        pipeline
        for each in sorted(projects)
        for pipeline in api.every(Pipeline, f"/projects/{each}/pipelines", sha=commit)
        if pipeline.source != "schedule"
    ]
    if request and request.head_pipeline and _tests(api, request.head_pipeline, commit):
        found.append(request.head_pipeline)
    found.sort(key=lambda pipeline: pipeline.id)
    latest = {(p.project_id, p.ref, p.source == "external"): p for p in found}
    return sorted(latest.values(), key=lambda pipeline: pipeline.id)


def _tests(api: Api, pipeline: Pipeline, commit: str) -> bool:
    """A merged-result pipeline runs on a merge of the commit, and stays the head after a push."""
    if pipeline.sha == commit or not re.fullmatch(r"refs/merge-requests/\d+/merge", pipeline.ref):
        return pipeline.sha == commit
    merge = api.find(Commit, f"/projects/{pipeline.project_id}/repository/commits/{pipeline.sha}")
    return bool(merge and commit in merge.parent_ids[1:])


def _jobs(api: Api, pipeline: Pipeline) -> list[tuple[int, Check]]:
    project = f"/projects/{pipeline.project_id}"
    path = f"{project}/pipelines/{pipeline.id}"
    runs = [
        (job.id, _check(f"{project}/jobs/{job.id}", job)) for job in api.every(Job, f"{path}/jobs")
    ]
    for trigger in api.every(Job, f"{path}/bridges"):
        check, child = _check(f"trigger {trigger.id}", trigger), trigger.downstream_pipeline
        # The log is in the child pipeline. Another project's is not ours to pass on.
        is_own = child and child.project_id == pipeline.project_id
        below = _jobs(api, child) if child and is_own and check.state is CheckState.FAILED else []
        failed = [
            replace(each, name=f"{trigger.name}: {each.name}")
            for _, each in below
            if each.state is CheckState.FAILED
        ]
        runs += [(trigger.id, each) for each in failed or [check]]
    return runs


def _external(api: Api, pipelines: list[Pipeline], known: set[int]) -> list[tuple[int, Check]]:
    """Return what other services have reported. GitLab lists it only among a commit's jobs."""
    wanted = {None, *(pipeline.id for pipeline in pipelines)}
    return [
        (
            status.id,
            Check(
                f"status {status.id}",
                status.name,
                _state(status.status, status.allow_failure),
                status.target_url or "",
                status.description or "",
            ),
        )
        for project, sha in sorted({(p.project_id, p.sha) for p in pipelines})
        for status in api.every(Status, f"/projects/{project}/repository/commits/{sha}/statuses")
        if status.id not in known and status.pipeline_id in wanted
    ]


def _check(key: str, job: Job) -> Check:
    reason = (job.failure_reason or "").replace("_", " ")
    return Check(key, job.name, _state(job.status, job.allow_failure), job.web_url, reason)


def _as_check(pipeline: Pipeline) -> Check:
    state = _state(pipeline.status, may_fail=False)
    summary = pipeline.yaml_errors or ""
    return Check(f"pipeline {pipeline.id}", "pipeline", state, pipeline.web_url, summary)


def _state(status: str, may_fail: bool) -> CheckState:
    if may_fail and status in ("failed", "manual"):
        return CheckState.SKIPPED
    return _ENDED.get(status, CheckState.PENDING)
