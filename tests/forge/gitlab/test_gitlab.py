"""What is particular to GitLab. The rest is in the contract that every kind is held to."""

import pytest

from refinery._forge.gitlab import GitLab
from refinery._forge.gitlab.notes import as_plain_text
from refinery._forge.interface import Address, ForgeError, Trouble
from refinery._forge.records import CheckState, CommentKind, Head, PullState
from tests.forge.gitlab.reference import ENDPOINTS, faults_in
from tests.forge.world import ME, REVIEWER, STRANGER
from tests.support.repos import commit, git

pytestmark = pytest.mark.slow


@pytest.fixture
def kind():
    return "gitlab"


@pytest.fixture
def forge(world):
    return GitLab(Address(world.url, world.repository, world.token))


@pytest.fixture
def propose(world, forge, checkout):
    def propose(branch="cart", source=None, title="Add a cart", body=""):
        repository, remote = source or (world.repository, world.remote)
        git(checkout, "checkout", "-q", "-b", branch, "main")
        commit(checkout, {f"{branch}.py": "one\n"})
        git(checkout, "push", "-q", remote, branch)
        return forge.open_pull(Head(repository, branch), "main", title, body, draft=False)

    return propose


def checks_of(forge, pull, commit=None):
    return {check.name: check for check in forge.checks(commit or pull.head_commit, pull.number)}


def test_what_we_post_is_never_a_quick_action(world, forge, propose):
    text = "/merge\nDone.\r\n/approve\r\n\r/clo\rse\n/assign @sam\n/usr/bin/env stays"
    number = propose(title="A long title. " * 40, body=text).number
    world.comment(number, REVIEWER, "Why?", "cart.py", 1)
    forge.edit_pull(number, body=text)
    forge.reply(number, text)
    forge.reply(number, text, forge.comments(number)[0])
    shown = "\\/merge\nDone.\n /approve\n /close\n /assign @sam\n/usr/bin/env stays"
    assert world.pulls()[0]["body"] == as_plain_text(shown) == shown
    assert world.said_on(number)[1:] == [(ME, shown)] * 2


def test_jobs_statuses_and_child_pipelines_are_checks(world, forge, propose):
    pull = propose(source=world.fork())
    head = pull.head_commit
    world.report_check(head, "ci/other", "failed", "3 tests failed", external=True)
    assert checks_of(forge, pull)["ci/other"].summary == "3 tests failed"
    world.report_check(head, "audit", "failed", allow_failure=True)
    world.report_check(head, "deploy", "manual", allow_failure=True)
    world.report_check(head, "docs", "canceled")
    world.report_check(head, "web/lint", "passed")
    world.report_check(head, "web/unit", "failed", "x" * (2 << 20) + "the end")
    world.report_check(head, "tests", "failed", "3 != 4")
    checks = checks_of(forge, pull)
    assert {name: check.state for name, check in checks.items()} == {
        **dict.fromkeys(("audit", "deploy", "docs"), CheckState.SKIPPED),
        **dict.fromkeys(("ci/other", "web: unit", "tests"), CheckState.FAILED),
    }
    assert forge.log_of(checks["tests"]) == "3 != 4"
    assert forge.log_of(checks["ci/other"]) == ""
    log = forge.log_of(checks["web: unit"])
    assert len(log) == 1 << 20 and log.endswith("the end")


def test_a_merged_result_pipeline_counts_only_for_its_own_commit(world, forge, propose, checkout):
    world.options.merged_results = True
    pull = propose()
    world.report_check(pull.head_commit, "tests", "failed")
    assert checks_of(forge, pull)["tests"].state == CheckState.FAILED
    newer = commit(checkout, {"cart.py": "two\n"})
    git(checkout, "push", "-q", "origin", "cart")
    assert checks_of(forge, pull, newer) == {}


def test_a_pipeline_that_could_not_be_made_is_a_failed_check(world, forge, propose):
    pull = propose()
    world.options.yaml_errors[pull.head_commit] = "jobs:test config contains unknown keys"
    [check] = checks_of(forge, pull).values()
    assert check.state == CheckState.FAILED and "unknown keys" in check.summary


def test_only_what_people_said_in_public_is_a_comment(world, forge, propose):
    number = propose().number
    forge.edit_pull(number, body="This leaves a system note.")
    world.options.internal_notes.add(world.comment(number, REVIEWER, "Between us").id)
    world.comment(number, "lint-bot", "Too long", "cart.py", 1).resolved = True
    world.review(number, REVIEWER, approve=False, text="Needs a test")
    world.review(number, REVIEWER, approve=True, text="Good")
    assert [(c.text, c.kind, c.is_bot, c.is_resolved) for c in forge.comments(number)] == [
        ("Too long", CommentKind.INLINE, True, True),
        ("Needs a test", CommentKind.CHANGE_REQUEST, False, False),
        ("Good", CommentKind.APPROVAL, False, False),
    ]


def test_an_answer_to_a_deleted_thread_is_a_plain_note(world, forge, propose):
    number = propose().number
    world.comment(number, REVIEWER, "Why?", "cart.py", 1)
    [asked] = forge.comments(number)
    world.model.pulls[number].comments.clear()
    forge.reply(number, "Because", asked)
    assert world.said_on(number) == [(ME, "Because")]


def test_inherited_access_counts_from_developer_up(world, forge):
    answers = []
    for level in (10, 20, 30, 50):
        world.options.levels[STRANGER] = level
        answers.append(forge.may_write(STRANGER))
    assert answers == [False, False, True, True]


def test_an_unknown_reviewer_is_named_after_the_rest_is_done(world, forge, propose):
    number = propose().number
    forge.add_to_pull(number, [], [STRANGER])
    with pytest.raises(ForgeError, match="no user named nobody"):
        forge.add_to_pull(number, ["agent"], ["nobody", REVIEWER])
    [seen] = world.pulls()
    assert (seen["labels"], seen["reviewers"]) == (["agent"], [STRANGER, REVIEWER])


def test_a_merge_keeps_to_the_projects_ways(world, forge, propose):
    pull = propose()
    world.options.merge_trains = True
    with pytest.raises(ForgeError, match="merge train"):
        forge.merge(pull.number, pull.head_commit, "merge")
    world.options.merge_trains = False
    world.model.writers.remove(ME)
    with pytest.raises(ForgeError) as raised:
        forge.merge(pull.number, pull.head_commit, "merge")
    assert raised.value.trouble == Trouble.RIGHTS
    world.model.writers.add(ME)
    world.options.squash_option = "always"
    assert forge.merge(pull.number, pull.head_commit, "merge")
    assert forge.pull(pull.number).state == PullState.MERGED


def test_quiet_requests_cost_two_calls_and_a_running_one_is_watched(server, world, forge, propose):
    server.page_size = 100
    pulls = [propose(f"part{count}") for count in range(5)]
    numbers = [pull.number for pull in pulls]
    before = forge.marks(numbers)
    server.requests.clear()
    assert forge.marks(numbers) == before
    assert len(server.requests) == 2
    for name, state in (("build", "pending"), ("tests", "failed")):
        world.report_check(pulls[2].head_commit, name, state)
        marks, before = before, forge.marks(numbers)
        assert [number for number in numbers if marks[number] != before[number]] == [numbers[2]]


@pytest.mark.parametrize(
    ("fault", "trouble", "wait"),
    [
        ("5xx", Trouble.AWAY, 0),
        ("empty", Trouble.AWAY, 0),
        ("lost_reply", Trouble.AWAY, 0),
        ("rate_limit", Trouble.RATE_LIMIT, 60),
        ("bad_token", Trouble.LOGIN, 0),
        ("forbidden", Trouble.RIGHTS, 0),
    ],
)
def test_a_fault_is_raised_at_once_and_never_retried(server, world, forge, fault, trouble, wait):
    for call in (forge.login, lambda: forge.labelled_issues("agent")):
        server.requests.clear()
        server.fail_next(fault)
        with pytest.raises(ForgeError) as raised:
            call()
        assert (raised.value.trouble, raised.value.wait) == (trouble, wait)
        assert len(server.requests) == 1 and world.token not in str(raised.value)


def test_the_reference_refuses_what_gitlab_does_not_have():
    parameters, _ = ENDPOINTS["POST /projects/{project}/merge_requests"]
    assert faults_in({"source_branch": "a", "title": 3, "draft": True}, parameters) == [
        ".target_branch is missing",
        ".title is 3",
        ".draft is not in the reference",
    ]
