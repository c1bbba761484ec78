"""Reads check runs, commit statuses and logs."""

import re

from refinery._forge.github.api import Api, Json
from refinery._forge.interface import ForgeError, Trouble
from refinery._forge.records import Check, CheckState

_LONGEST_LOG = 1 << 20
_TIMESTAMP = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ")
_STATES = {
    "success": CheckState.PASSED,
    "failure": CheckState.FAILED,
    "error": CheckState.FAILED,
    "timed_out": CheckState.FAILED,
    "startup_failure": CheckState.FAILED,
    None: CheckState.PENDING,
    "pending": CheckState.PENDING,
    "action_required": CheckState.PENDING,  # It waits for a person, and no commit would mend it.
}


def checks_on(api: Api, commit: str) -> list[Check]:
    runs = api.get_all(f"commits/{commit}/check-runs", "check_runs", filter="latest")
    statuses = api.get_all(f"commits/{commit}/status", "statuses")
    return [*map(_from_run, _latest(api, commit, runs)), *map(_from_status, statuses)]


def log_of(api: Api, check: Check) -> str:
    kind, _, number = check.id.partition("-")
    try:
        if kind == "job":
            log = api.download_end(f"actions/jobs/{number}/logs", _LONGEST_LOG)
            return _TIMESTAMP.sub("", log.decode(errors="replace"))
        if kind == "run":
            return str(api.get(f"check-runs/{number}")["output"]["text"] or "")
    except ForgeError as error:
        if error.trouble is not Trouble.MISSING:  # Logs expire.
            raise
    return ""


def _latest(api: Api, commit: str, runs: list[Json]) -> list[Json]:
    """Drop the jobs of a workflow that has run again, but not their namesakes in another."""
    jobs = [run["name"] for run in runs if _is_job(run)]
    workflows = {}
    if len(set(jobs)) < len(jobs):
        for each in api.get_all("actions/runs", "workflow_runs", head_sha=commit):
            workflows[each.get("check_suite_id")] = each["workflow_id"], each["event"]
    latest = {}
    for run in sorted(runs, key=lambda run: run["id"]):
        suite = (run["check_suite"] or {}).get("id")
        latest[workflows.get(suite, suite), run["name"]] = run
    return list(latest.values())


def _is_job(run: Json) -> bool:
    return bool(run["app"] and run["app"].get("slug") == "github-actions")


def _from_run(run: Json) -> Check:
    return Check(
        id=f"{'job' if _is_job(run) else 'run'}-{run['id']}",
        name=run["name"],
        state=_STATES.get(run["conclusion"], CheckState.SKIPPED),
        url=run["html_url"] or run["details_url"] or "",
        summary="\n".join(filter(None, (run["output"]["title"], run["output"]["summary"]))),
    )


def _from_status(status: Json) -> Check:
    return Check(
        id=f"status-{status['id']}",
        name=status["context"],
        state=_STATES.get(status["state"], CheckState.SKIPPED),
        url=status["target_url"] or "",
        summary=status["description"] or "",
    )
