"""The stand-in's REST routes. Each gives the fields that it knows, and the rest are blanks."""

from unittest import mock

from tests.forge.github.objects import CONCLUSIONS, stamp, status_state
from tests.forge.stand_in.model import Refused
from tests.forge.stand_in.server import Reply, Routes

ROOT = "/api/v3"
routes = Routes()


def route(method, path):
    """Add a route below a repository, whose function is given that repository."""

    def add(handle):
        @routes(method, f"{ROOT}/repos/{{owner}}/{{name}}/{path}")
        def within(server, request, owner, name, **parts):
            repo = need(server.hub.repositories, f"{owner}/{name}")
            return handle(server, request, repo, **parts)

        return handle

    return add


def refusal(status, message, *details):
    errors = {"errors": [{"code": "custom", "message": each} for each in details]}
    return Reply(status, {"message": message} | (errors if details else {}))


def need(among, key):
    if key not in among:
        raise refusal(404, "Not Found")
    return among[key]


def need_to_write(request, repo, message="Resource not accessible by personal access token"):
    if request.account.login not in repo.writers:
        raise refusal(403, message)


def wrapped(server, request, key, items):
    reply = server.page(request, items)
    reply.data = {"total_count": len(items), key: reply.data}
    return reply


def shown(server, repo, issue):
    is_pull = issue.number in repo.pulls
    return {
        "number": issue.number,
        "html_url": f"{server.url}/{repo.name}/{'pull' if is_pull else 'issues'}/{issue.number}",
        "state": "open" if issue.state == "open" else "closed",
        "title": issue.title,
        "body": issue.body or None,
        "user": {"login": issue.author},
        "labels": [{"name": label} for label in issue.labels],
        "updated_at": stamp(issue.updated_at),
    }


def shown_as_issue(server, repo, issue):
    return shown(server, repo, issue) | ({"pull_request": {}} if issue.number in repo.pulls else {})


@route("GET", "collaborators/{login}/permission")
def permission(server, request, repo, login):
    need_to_write(request, repo, "Must have push access to view collaborator permission.")
    need(server.hub.accounts, login)
    level = "read" if login not in repo.writers else "admin" if login == server.admin else "write"
    return {"permission": level, "role_name": level, "user": {"login": login}}


@route("POST", "pulls")
def open_pull(server, request, repo):
    asked = request.json
    owner, _, branch = asked["head"].rpartition(":")
    forks = (r for r in server.hub.repositories.values() if r.parent is repo)
    source = next((fork for fork in forks if fork.name.startswith(f"{owner}/")), repo)
    assert asked.get("head_repo", source.name) == source.name
    words = (asked["base"], asked["title"], asked["body"], asked["draft"])
    try:
        pull = repo.open_pull(request.account.login, source, branch, *words)
    except Refused as refused:
        why = {"exists": f"A pull request already exists for {asked['head']}."}
        raise refusal(422, "Validation Failed", why.get(str(refused), str(refused))) from None
    return Reply(201, shown(server, repo, pull))


@route("PATCH", "pulls/{number}")
def edit_pull(server, request, repo, number):
    pull, asked = need(repo.pulls, number), request.json
    if "base" in asked and (asked["base"] not in repo.branches or pull.state != "open"):
        raise refusal(422, "Validation Failed", "Cannot change the base branch.")
    pull.body, pull.base = asked.get("body", pull.body), asked.get("base", pull.base)
    pull.touch()
    if asked.get("state") == "closed" and pull.state == "open":
        pull.close(request.account.login)
    return shown(server, repo, pull)


@route("POST", "issues/{number}/labels")
def add_labels(server, request, repo, number):
    need_to_write(request, repo)
    issue = need(repo.issues | repo.pulls, number)
    for label in request.json["labels"]:
        issue.label(request.account.login, label)
    return [{"name": label} for label in issue.labels]


@route("POST", "pulls/{number}/requested_reviewers")
def ask_for_reviews(server, request, repo, number):
    need_to_write(request, repo)
    pull, people = need(repo.pulls, number), request.json["reviewers"]
    if pull.author in people:
        raise refusal(422, "Review cannot be requested from pull request author.")
    if not repo.writers.issuperset(people):
        raise refusal(422, "Reviews may only be requested from collaborators.")
    pull.reviewers = [*dict.fromkeys([*pull.reviewers, *people, *request.json["team_reviewers"]])]
    return Reply(201, shown(server, repo, pull))


@route("POST", "issues/{number}/comments")
def comment(server, request, repo, number):
    issue = need(repo.issues | repo.pulls, number)
    made = issue.comment(request.account.login, request.json["body"])
    return Reply(201, {"id": made.id, "body": made.text})


@route("POST", "pulls/{number}/comments/{comment_id}/replies")
def reply_in_thread(server, request, repo, number, comment_id):
    pull = need(repo.pulls, number)
    first = need({each.id: each for each in pull.comments if each.thread == each.id}, comment_id)
    place = (first.path, first.line, first.id)
    made = pull.comment(request.account.login, request.json["body"], *place)
    return Reply(201, {"id": made.id, "body": made.text, "in_reply_to_id": first.id})


@route("PUT", "pulls/{number}/merge")
def merge(server, request, repo, number):
    """As on GitHub, an administrator passes over the branch's rules without asking to."""
    need_to_write(request, repo)
    pull, by = need(repo.pulls, number), request.account.login
    if request.json.get("sha", pull.head) != pull.head:
        raise refusal(409, "Head branch was modified. Review and try the merge again.")
    try:
        with mock.patch.object(repo, "protected", {} if by == server.admin else repo.protected):
            repo.merge(pull, by, request.json.get("merge_method", "merge"))
    except Refused:
        raise refusal(405, "Pull Request is not mergeable") from None
    return {"sha": pull.merge_commit, "merged": True, "message": "Pull Request successfully merged"}


@route("GET", "rules/branches/{branch}")
def rules(server, request, repo, branch):
    return server.page(request, server.rules)


def workflow_run_of(server, check):
    """Return the id of its suite, and that of its workflow. Each report is a run of its own."""
    return check.id, server.workflow_of.get(check.id, 1)


def shown_run(server, repo, check):
    app = server.app_of.get(check.id, "github-actions")
    is_job, conclusion = app == "github-actions", CONCLUSIONS[check.state]
    return {
        "id": check.id,
        "name": check.name,
        "head_sha": check.commit,
        "status": "completed" if conclusion else "in_progress",
        "conclusion": conclusion,
        "html_url": f"{server.url}/{repo.name}/runs/{check.id}",
        "app": {"slug": app},
        "check_suite": {"id": workflow_run_of(server, check)[0] if is_job else 1},
        "output": {"title": None, "summary": None, "text": None if is_job else check.log},
    }


def runs_on(repo, commit):
    return [
        check for check in reversed(repo.checks) if check.commit == commit and not check.external
    ]


@route("GET", "commits/{commit}/check-runs")
def check_runs(server, request, repo, commit):
    runs = [shown_run(server, repo, check) for check in runs_on(repo, commit)]
    return wrapped(server, request, "check_runs", runs)


@route("GET", "check-runs/{run_id}")
def check_run(server, request, repo, run_id):
    return shown_run(server, repo, need({check.id: check for check in repo.checks}, run_id))


@route("GET", "actions/runs")
def workflow_runs(server, request, repo):
    runs = [workflow_run_of(server, check) for check in runs_on(repo, request.query["head_sha"])]
    runs = [{"check_suite_id": s, "workflow_id": w, "event": "pull_request"} for s, w in runs]
    return wrapped(server, request, "workflow_runs", runs)


@route("GET", "commits/{commit}/status")
def statuses(server, request, repo, commit):
    found = [
        {
            "id": c.id,
            "context": c.name,
            "state": status_state(c),
            "description": c.log[:140] or None,
        }
        for c in repo.checks_on(commit)
        if c.external
    ]
    return wrapped(server, request, "statuses", found)


@route("GET", "actions/jobs/{job_id}/logs")
def job_log(server, request, repo, job_id):
    check = need({check.id: check for check in repo.checks if check.log}, job_id)
    lines = (f"{stamp(check.at)} {line}" for line in check.log.splitlines(keepends=True))
    return Reply(302, b"", {"Location": server.store(("\ufeff" + "".join(lines)).encode())})


@route("GET", "issues")
def issues(server, request, repo):
    assert request.query["sort"] == "updated"
    labels = set(request.query["labels"].split(","))
    found = [
        shown_as_issue(server, repo, issue)
        for issue in sorted((repo.issues | repo.pulls).values(), key=lambda i: -i.updated_at)
        if issue.state == request.query["state"] and labels <= set(issue.labels)
    ]
    return server.page(request, found)


@route("GET", "issues/{number}")
def issue(server, request, repo, number):
    return shown_as_issue(server, repo, need(repo.issues | repo.pulls, number))
