"""Facts from GitLab's REST reference, to which the stand-in holds each request and each reply.

They come from the pages of `doc/api` and the classes of `lib/api/entities` in GitLab's source.
A reply must have each field that is listed, and no other. `name?` is a field that is only
sometimes there, and a tuple holds alternatives.
"""

from datetime import datetime

_TEXT_OR_NULL = (str, None)
_CI_STATUS = (
    *("created", "waiting_for_resource", "preparing", "pending", "running", "success", "failed"),
    *("canceled", "skipped", "manual", "scheduled"),
)
USER = {"id": int, "username": str, "name": str, "state": str, "web_url": str}
PROJECT = {
    "id": int,
    "path_with_namespace": str,
    "merge_method": ("merge", "rebase_merge", "ff"),
    "squash_option": ("never", "always", "default_on", "default_off"),
    "merge_trains_enabled?": bool,
}
PIPELINE = {
    "id": int,
    "project_id": int,
    "sha": str,
    "ref": str,
    "status": _CI_STATUS,
    "source": str,
    "created_at": datetime,
    "updated_at": datetime,
    "web_url": str,
}
JOB = {
    "id": int,
    "name": str,
    "stage": str,
    "status": _CI_STATUS,
    "allow_failure": bool,
    "web_url": str,
    "pipeline": PIPELINE,
    "failure_reason?": str,
}
STATUS = {
    "id": int,
    "sha": str,
    "name": str,
    "status": _CI_STATUS,
    "allow_failure": bool,
    "target_url": _TEXT_OR_NULL,
    "description": _TEXT_OR_NULL,
    "pipeline_id": int,
}
ISSUE = {
    "id": int,
    "iid": int,
    "project_id": int,
    "title": str,
    "description": _TEXT_OR_NULL,
    "state": ("opened", "closed"),
    "author": USER,
    "labels": [str],
    "web_url": str,
    "created_at": datetime,
    "updated_at": datetime,
    "user_notes_count": int,
}
LISTED_REQUEST = ISSUE | {
    "state": ("opened", "closed", "merged", "locked"),
    "source_branch": str,
    "target_branch": str,
    "draft": bool,
    "reviewers": [USER],
    "source_project_id": int,
    "target_project_id": int,
    "has_conflicts": bool,
    **dict.fromkeys(("sha", "merge_commit_sha", "squash_commit_sha"), _TEXT_OR_NULL),
    "merge_status": (
        *("unchecked", "checking", "can_be_merged", "cannot_be_merged"),
        "cannot_be_merged_recheck",
    ),
    "detailed_merge_status": (
        *("checking", "ci_must_pass", "ci_still_running", "commits_status", "conflict"),
        *("discussions_not_resolved", "draft_status", "mergeable", "need_rebase", "not_approved"),
        *("not_open", "preparing", "requested_changes", "unchecked"),
    ),
}
REQUEST = LISTED_REQUEST | {"head_pipeline": (PIPELINE | {"yaml_errors": _TEXT_OR_NULL}, None)}
NOTE = {
    "id": int,
    "type": ("DiscussionNote", "DiffNote", None),
    "body": str,
    "author": USER,
    "created_at": datetime,
    "system": bool,
    "confidential": bool,
    "resolvable": bool,
    "resolved?": bool,
    "position?": {
        "position_type": "text",
        "old_path": str,
        "new_path": str,
        "old_line": (int, None),
        "new_line": (int, None),
    },
}
DISCUSSION = {"id": str, "individual_note": bool, "notes": [NOTE]}
REVIEWER = {
    "user": USER,
    "state": (
        *("unreviewed", "reviewed", "requested_changes", "approved", "unapproved"),
        "review_started",
    ),
}
APPROVALS = {"approvals_required?": int, "approvals_left?": int, "approved_by": [{"user": USER}]}
LABEL_EVENT = {
    "id": int,
    "user": USER,
    "created_at": datetime,
    "action": ("add", "remove"),
    "label": {"name": str},
}

_PAGED = {"page?": str, "per_page?": str}
_P = "/projects/{project}"
_R = _P + "/merge_requests/{number}"
ENDPOINTS = {
    "GET /user": ({}, USER | {"bot": bool}),
    "GET /users": (_PAGED | {"username?": str}, [USER]),
    "GET /users/{user_id}": ({}, USER | {"bot": bool}),
    f"GET {_P}": ({}, PROJECT),
    f"GET {_P}/members/all/{{user_id}}": ({}, USER | {"access_level": (10, 15, 20, 30, 40, 50)}),
    f"GET {_P}/merge_requests": (
        {
            **_PAGED,
            "iids[]?": str,
            "source_branch?": str,
            "state?": ("opened", "closed", "locked", "merged", "all"),
            "with_merge_status_recheck?": ("true", "false"),
        },
        [LISTED_REQUEST],
    ),
    f"POST {_P}/merge_requests": (
        {
            "source_branch": str,
            "target_branch": str,
            "title": str,
            "description?": str,
            "target_project_id?": int,
        },
        REQUEST,
    ),
    f"GET {_R}": ({}, REQUEST),
    f"PUT {_R}": (
        {
            "add_labels?": str,
            "description?": str,
            "reviewer_ids?": [int],
            "state_event?": ("close", "reopen"),
            "target_branch?": str,
        },
        REQUEST,
    ),
    f"PUT {_R}/merge": ({"sha?": str, "squash?": bool}, REQUEST),
    f"GET {_R}/reviewers": (_PAGED, [REVIEWER]),
    f"GET {_R}/approvals": ({}, APPROVALS),
    f"GET {_R}/discussions": (_PAGED, [DISCUSSION]),
    f"POST {_R}/notes": ({"body": str}, NOTE),
    f"POST {_R}/discussions/{{thread}}/notes": ({"body": str}, NOTE),
    f"GET {_P}/pipelines": (
        _PAGED | {"sha?": str, "order_by?": ("id", "status", "ref", "updated_at", "user_id")},
        [PIPELINE],
    ),
    f"GET {_P}/pipelines/{{pipeline_id}}/jobs": (_PAGED, [JOB]),
    f"GET {_P}/pipelines/{{pipeline_id}}/bridges": (
        _PAGED,
        [JOB | {"downstream_pipeline": (PIPELINE, None)}],
    ),
    f"GET {_P}/jobs/{{job_id}}/trace": ({}, bytes),
    f"GET {_P}/repository/commits/{{sha}}": ({}, {"id": str, "parent_ids": [str]}),
    f"GET {_P}/repository/commits/{{sha}}/statuses": (_PAGED, [STATUS]),
    f"GET {_P}/issues": (_PAGED | {"labels?": str, "state?": ("opened", "closed", "all")}, [ISSUE]),
    f"GET {_P}/issues/{{number}}": ({}, ISSUE),
    f"GET {_P}/issues/{{number}}/discussions": (_PAGED, [DISCUSSION]),
    f"GET {_P}/issues/{{number}}/resource_label_events": (_PAGED, [LABEL_EVENT]),
}
"""For each, the parameters that it takes and the reply that it gives."""


def faults_in(value, shape, where=""):
    """Return a list of the ways in which a value departs from a shape."""
    if isinstance(shape, tuple):
        return min((faults_in(value, each, where) for each in shape), key=len)
    if isinstance(shape, list) and isinstance(value, list):
        return [fault for item in value for fault in faults_in(item, shape[0], f"{where}[]")]
    if isinstance(shape, dict) and isinstance(value, dict):
        faults = [f"{where}.{n} is missing" for n in shape if n[-1] != "?" and n not in value]
        fields = {name.rstrip("?"): each for name, each in shape.items()}
        for name, item in value.items():
            unknown = [f"{where}.{name} is not in the reference"]
            faults += (
                faults_in(item, fields[name], f"{where}.{name}") if name in fields else unknown
            )
        return faults
    if shape is datetime:
        fits = isinstance(value, str) and datetime.fromisoformat(value).tzinfo
    else:
        fits = type(value) is shape if isinstance(shape, type) else value == shape
    return [] if fits else [f"{where} is {value!r}"]
