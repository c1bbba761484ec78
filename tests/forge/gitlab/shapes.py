"""The model's things, as GitLab's replies show them."""

from datetime import UTC, datetime

from tests.forge.gitlab.pipelines import STATUS, head_pipeline

_BLOCKERS = {
    None: "mergeable",
    "not_open": "not_open",
    "draft": "draft_status",
    "conflict": "conflict",
    "check": "ci_must_pass",
    "changes_requested": "requested_changes",
    "approval": "not_approved",
}
_VERDICTS = {"approved": "approved this merge request", "changes_requested": "requested changes"}
_EDITS = {"edited": "changed the description", "renamed": "changed title from **a** to **b**"}


def moment(at):
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def user(server, login):
    account = server.hub.account(login)
    names = {"username": login, "name": login.title()}
    return {"id": account.id, **names, "state": "active", "web_url": f"{server.url}/{login}"}


def issue(server, repository, item, kind="issues"):
    said = [*item.comments, *(review for review in getattr(item, "reviews", ()) if review.text)]
    return {
        "id": item.id,
        "iid": item.number,
        "project_id": repository.id,
        "title": item.title,
        "description": item.body or None,
        "state": "opened" if item.state == "open" else item.state,
        "author": user(server, item.author),
        "labels": sorted(item.labels),
        "web_url": f"{server.url}/{repository.name}/-/{kind}/{item.number}",
        "created_at": moment(item.at),
        "updated_at": moment(item.updated_at),
        "user_notes_count": len(said),
    }


def listed_request(server, repository, pull):
    conflicts = pull.state == "open" and repository.conflicts(pull)
    return issue(server, repository, pull, "merge_requests") | {
        "title": "Draft: " * pull.draft + pull.title,
        "source_branch": pull.branch,
        "target_branch": pull.base,
        "source_project_id": pull.source.id,
        "target_project_id": repository.id,
        "draft": pull.draft,
        "reviewers": [user(server, login) for login in reviewers_of(pull)],
        "sha": pull.head,
        "merge_commit_sha": pull.merge_commit if pull.merged_how != "squash" else None,
        "squash_commit_sha": pull.merge_commit if pull.merged_how == "squash" else None,
        "has_conflicts": conflicts,
        "merge_status": "cannot_be_merged" if conflicts else "can_be_merged",
        "detailed_merge_status": _BLOCKERS[repository.blocker(pull)],
    }


def request(server, repository, pull):
    head = head_pipeline(repository, server.options_of(repository), pull)
    shown = head and pipeline(server, head) | {"yaml_errors": head.yaml_errors}
    return listed_request(server, repository, pull) | {"head_pipeline": shown}


def reviewers_of(pull):
    """Whoever submits a review becomes a reviewer."""
    return list(dict.fromkeys([*pull.reviewers, *pull.verdicts()]))


def pipeline(server, item):
    return {
        **{name: getattr(item, name) for name in ("id", "sha", "ref", "status", "source")},
        "project_id": item.project.id,
        "created_at": moment(0),
        "updated_at": moment(item.updated_at),
        "web_url": f"{server.url}/{item.project.name}/-/pipelines/{item.id}",
    }


def job(server, item, number, name, status, allow_failure=False):
    return {
        "id": number,
        "name": name.removeprefix(item.prefix).rstrip("/"),
        "stage": "test",
        "status": status,
        "allow_failure": allow_failure,
        "web_url": f"{server.url}/{item.project.name}/-/jobs/{number}",
        "pipeline": pipeline(server, item),
    } | ({"failure_reason": "script_failure"} if status == "failed" else {})


def status(item, check):
    return {
        "id": check.id,
        "sha": item.sha,
        "name": check.name,
        "status": STATUS.get(check.state, check.state),
        "allow_failure": check.allow_failure,
        "target_url": f"https://ci.invalid/{check.id}" if check.external else None,
        "description": check.log[:255] if check.external else None,
        "pipeline_id": item.id,
    }


def note(server, number, author, body, at, **more):
    plain = {"type": None, "system": False, "confidential": False, "resolvable": False}
    said = {"body": body, "author": user(server, author), "created_at": moment(at)}
    return {"id": number, **said, **plain, **more}


def comment(server, repository, item):
    more = {"confidential": item.id in server.options_of(repository).internal_notes}
    if item.thread:
        more |= {"type": "DiscussionNote", "resolvable": True, "resolved": item.resolved}
    if item.path:
        lines = {"old_line": None, "new_line": item.line}
        position = {"position_type": "text", "old_path": item.path, "new_path": item.path, **lines}
        more |= {"type": "DiffNote", "position": position}
    return note(server, item.id, item.author, item.text, item.at, **more)


def discussions(server, repository, item):
    threads = {}
    for each in item.comments:
        threads.setdefault(each.thread or each.id, []).append(comment(server, repository, each))
    for review in getattr(item, "reviews", ()):
        if review.text:
            threads[review.id] = [note(server, review.id, review.author, review.text, review.at)]
        if verdict := _VERDICTS.get(review.state):
            number, at = review.id + 10**6, review.at + 0.001
            threads[number] = [note(server, number, review.author, verdict, at, system=True)]
    for event in item.events:
        if body := _EDITS.get(event.kind):
            threads[event.id] = [note(server, event.id, event.by, body, event.at, system=True)]
    found = [
        {"id": f"{key:040x}", "individual_note": notes[0]["type"] is None, "notes": notes}
        for key, notes in threads.items()
    ]
    return sorted(found, key=lambda discussion: discussion["notes"][0]["created_at"])
