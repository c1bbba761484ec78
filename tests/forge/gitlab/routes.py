"""The part of GitLab's REST API that `gt` uses."""

import re
from urllib.parse import parse_qs

from tests.forge.gitlab import shapes
from tests.forge.gitlab.pipelines import STATUS, merge_of, pipelines_of
from tests.forge.stand_in.model import Refused
from tests.forge.stand_in.server import Reply, Routes

routes = Routes()
_P = "/api/v4/projects/{project}"
_R = _P + "/merge_requests/{number}"


def _found(thing, what):
    if thing is None:
        raise Reply(404, {"message": f"404 {what} Not Found"})
    return thing


def _project(server, key):
    named = (r for r in server.hub.repositories.values() if str(key) in (r.name, str(r.id)))
    return _found(next(named, None), "Project")


def _pull(server, project, number):
    repository = _project(server, project)
    return repository, _found(repository.pulls.get(number), "Merge Request")


def _issue(server, project, number):
    repository = _project(server, project)
    return repository, _found(repository.issues.get(number), "Issue")


def _account(server, user_id):
    return _found(next((a for a in server.hub.accounts.values() if a.id == user_id), None), "User")


def _as_text(text):
    """GitLab would run such a line as a quick action."""
    action = re.search(r"(?mi)^/[a-z_]+( .*)?\s*$", text.replace("\r", "").lstrip(" "))
    assert not action, f"this would be run: {action[0]}"
    return text


@routes("GET", "/api/v4/user")
def _(server, request):
    return shapes.user(server, request.account.login) | {"bot": request.account.is_bot}


@routes("GET", "/api/v4/users")
def _(server, request):
    login = request.query["username"].lower()
    return [shapes.user(server, login)] if login in server.hub.accounts else []


@routes("GET", "/api/v4/users/{user_id}")
def _(server, request, user_id):
    account = _account(server, user_id)
    return shapes.user(server, account.login) | {"bot": account.is_bot}


@routes("GET", _P)
def _(server, request, project):
    repository = _project(server, project)
    options = server.options_of(repository)
    return {
        "id": repository.id,
        "path_with_namespace": repository.name,
        "merge_method": "merge",
        "squash_option": options.squash_option,
        "merge_trains_enabled": options.merge_trains,
    }


@routes("GET", _P + "/members/all/{user_id}")
def _(server, request, project, user_id):
    repository, login = _project(server, project), _account(server, user_id).login
    level = 30 if login in repository.writers else server.options_of(repository).levels.get(login)
    return shapes.user(server, login) | {"access_level": _found(level, "Member")}


@routes("GET", _P + "/merge_requests")
def _(server, request, project):
    repository = _project(server, project)
    numbers = parse_qs(request.raw_query).get("iids[]")
    shown = [
        shapes.listed_request(server, repository, pull)
        for pull in reversed(repository.pulls.values())
        if (not numbers or str(pull.number) in numbers)
        and request.query.get("source_branch", pull.branch) == pull.branch
    ]
    state = request.query.get("state", "all")
    return server.page(request, [each for each in shown if state in ("all", each["state"])])


@routes("POST", _P + "/merge_requests")
def _(server, request, project):
    source, asked = _project(server, project), request.json
    repository = _project(server, asked.get("target_project_id", (source.parent or source).id))
    if len(asked["title"]) > 255:
        return Reply(400, {"message": {"title": ["is too long (maximum is 255 characters)"]}})
    title = asked["title"].removeprefix("Draft: ")
    branches = (asked["source_branch"], asked["target_branch"])
    words = (title, _as_text(asked.get("description", "")))
    try:
        pull = repository.open_pull(
            request.account.login, source, *branches, *words, draft=title != asked["title"]
        )
    except Refused as refused:
        if refused.args == ("exists",):
            said = "Another open merge request already exists for this source branch"
            return Reply(409, {"message": [said]})
        return Reply(400, {"message": {"source_branch": ["does not exist"]}})
    return Reply(201, shapes.request(server, repository, pull))


@routes("GET", _R)
def _(server, request, project, number):
    return shapes.request(server, *_pull(server, project, number))


@routes("PUT", _R)
def _(server, request, project, number):
    (repository, pull), asked = _pull(server, project, number), request.json
    assert asked, "at least one attribute is required"
    for label in filter(None, asked.get("add_labels", "").split(",")):
        pull.label(request.account.login, label)
    if "reviewer_ids" in asked:
        pull.reviewers = [_account(server, each).login for each in asked["reviewer_ids"]]
    if "description" in asked:
        pull.edit(request.account.login, _as_text(asked["description"]))
    pull.base = asked.get("target_branch", pull.base)
    if asked.get("state_event") == "close" and pull.state == "open":
        pull.close(request.account.login)
    pull.touch()
    return shapes.request(server, repository, pull)


@routes("PUT", _R + "/merge")
def _(server, request, project, number):
    (repository, pull), asked = _pull(server, project, number), request.json
    if request.account.login not in repository.writers:
        return Reply(401, {"message": "401 Unauthorized"})
    if repository.blocker(pull):
        return Reply(405, {"message": "405 Method Not Allowed"})
    if asked.get("sha", pull.head) != pull.head:
        return Reply(409, {"message": "SHA does not match HEAD of source branch"})
    if server.options_of(repository).squash_option == "always" and not asked.get("squash"):
        return Reply(422, {"message": "Branch cannot be merged"})
    repository.merge(pull, request.account.login, "squash" if asked.get("squash") else "merge")
    return shapes.request(server, repository, pull)


@routes("GET", _R + "/reviewers")
def _(server, request, project, number):
    _, pull = _pull(server, project, number)
    states = {None: "unreviewed", "approved": "approved", "changes_requested": "requested_changes"}
    return [
        {"user": shapes.user(server, login), "state": states[pull.verdicts().get(login)]}
        for login in shapes.reviewers_of(pull)
    ]


@routes("GET", _R + "/approvals")
def _(server, request, project, number):
    repository, pull = _pull(server, project, number)
    approvers = [login for login, state in pull.verdicts().items() if state == "approved"]
    shown = {"approved_by": [{"user": shapes.user(server, login)} for login in approvers]}
    if pull.base in repository.protected:  # The free edition has no rules, and omits these.
        left = 0 if repository.writers.intersection(approvers) else 1
        shown |= {"approvals_required": 1, "approvals_left": left}
    return shown


@routes("GET", _R + "/discussions")
def _(server, request, project, number):
    return server.page(request, shapes.discussions(server, *_pull(server, project, number)))


@routes("POST", _R + "/notes")
def _(server, request, project, number):
    repository, pull = _pull(server, project, number)
    made = pull.comment(request.account.login, _as_text(request.json["body"]))
    return Reply(201, shapes.comment(server, repository, made))


@routes("POST", _R + "/discussions/{thread}/notes")
def _(server, request, project, number, thread):
    repository, pull = _pull(server, project, number)
    first = _found(next((c for c in pull.comments if c.id == int(thread, 16)), None), "Discussion")
    first.thread = first.id
    text = _as_text(request.json["body"])
    made = pull.comment(request.account.login, text, first.path, first.line, first.id)
    return Reply(201, shapes.comment(server, repository, made))


def _pipelines(server, project):
    repository = _project(server, project)
    home = repository.parent or repository
    return [p for p in pipelines_of(home, server.options_of(home)) if p.project is repository]


def _with_children(pipelines):
    return [each for p in pipelines for each in (p, *_with_children(p.children()))]


def _pipeline(server, project, pipeline_id):
    every = _with_children(_pipelines(server, project))
    found = _found(next((p for p in every if p.id == pipeline_id), None), "Pipeline")
    if found.source == "external":
        raise Reply(403, {"message": "403 Forbidden"})
    return found


@routes("GET", _P + "/pipelines")
def _(server, request, project):
    found = [p for p in _pipelines(server, project) if request.query.get("sha", p.sha) == p.sha]
    found.sort(key=lambda each: getattr(each, request.query.get("order_by", "id")), reverse=True)
    return server.page(request, [shapes.pipeline(server, each) for each in found])


@routes("GET", _P + "/pipelines/{pipeline_id}/jobs")
def _(server, request, project, pipeline_id):
    found = _pipeline(server, project, pipeline_id)
    jobs = [
        shapes.job(server, found, c.id, c.name, STATUS.get(c.state, c.state), c.allow_failure)
        for c in found.own_checks()
        if not c.external
    ]
    return server.page(request, jobs)


@routes("GET", _P + "/pipelines/{pipeline_id}/bridges")
def _(server, request, project, pipeline_id):
    found = _pipeline(server, project, pipeline_id)
    triggers = [
        shapes.job(server, found, child.id, child.prefix, child.status)
        | {"downstream_pipeline": shapes.pipeline(server, child)}
        for child in found.children()
    ]
    return server.page(request, triggers)


@routes("GET", _P + "/jobs/{job_id}/trace")
def _(server, request, project, job_id):
    checks = (check for each in _pipelines(server, project) for check in each.checks)
    job = _found(next((c for c in checks if c.id == job_id and not c.external), None), "Job")
    return f"section_start:1:step_script\r\x1b[0K{job.log}".encode()


@routes("GET", _P + "/repository/commits/{sha}")
def _(server, request, project, sha):
    merges = (p for p in _pipelines(server, project) if p.sha == sha and p.ref.endswith("/merge"))
    _found(next(merges, None), "Commit")
    return {"id": sha, "parent_ids": ["0" * 40, merge_of(sha)]}


@routes("GET", _P + "/repository/commits/{sha}/statuses")
def _(server, request, project, sha):
    statuses = [
        shapes.status(each, check)
        for each in _pipelines(server, project)
        for check in each.checks
        if each.sha == sha and (check.external or "/" not in check.name)
    ]
    return server.page(request, statuses)


@routes("GET", _P + "/issues")
def _(server, request, project):
    repository, state = _project(server, project), request.query.get("state", "all")
    labels = set(filter(None, request.query.get("labels", "").split(",")))
    shown = [
        shapes.issue(server, repository, each) for each in reversed(repository.issues.values())
    ]
    wanted = [i for i in shown if state in ("all", i["state"]) and labels <= set(i["labels"])]
    return server.page(request, wanted)


@routes("GET", _P + "/issues/{number}")
def _(server, request, project, number):
    return shapes.issue(server, *_issue(server, project, number))


@routes("GET", _P + "/issues/{number}/discussions")
def _(server, request, project, number):
    return server.page(request, shapes.discussions(server, *_issue(server, project, number)))


@routes("GET", _P + "/issues/{number}/resource_label_events")
def _(server, request, project, number):
    events = [
        {"id": e.id, "user": shapes.user(server, e.by), "created_at": shapes.moment(e.at)}
        | {"action": "add", "label": {"name": e.value}}
        for e in _issue(server, project, number)[1].events
        if e.kind == "labelled"
    ]
    return server.page(request, events)
