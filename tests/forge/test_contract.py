"""Each kind of forge answers the interface in the same way."""

import socket
from pkgutil import resolve_name

import pytest

from refinery._forge.connect import CLIENTS
from refinery._forge.interface import Address, ForgeError, Trouble
from refinery._forge.records import CheckState, CommentKind, Head, PullState, Review
from tests.forge.world import ME, REVIEWER, STRANGER
from tests.support.repos import commit, git
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def client(world, **other):
    address = {"url": world.url, "repository": world.repository, "token": world.token} | other
    return resolve_name(CLIENTS[world.kind])(Address(**address))


@pytest.fixture
def forge(world):
    return client(world)


@pytest.fixture
def propose(world, forge, checkout):
    def propose(branch, files=None, *, source=None, draft=False):
        repository, remote = source or (world.repository, world.remote)
        git(checkout, "checkout", "-q", "-b", branch, "main")
        commit(checkout, files or {"cart.py": "one\ntwo\n"})
        git(checkout, "push", "-q", remote, branch)
        return forge.open_pull(Head(repository, branch), "main", "Add a cart", "Why", draft=draft)

    return propose


def soon(check):
    return until(check, step=0.2)


def trouble_of(call):
    with pytest.raises(ForgeError) as raised:
        call()
    return raised.value


def test_it_knows_who_may_write(forge):
    assert forge.login() == ME
    answers = [forge.may_write(login) for login in (ME, REVIEWER, STRANGER, "nobody")]
    assert answers == [True, True, False, False]


def test_a_pull_request_is_opened_found_changed_and_closed(world, forge, propose, checkout):
    head = Head(world.repository, "polecat/ash")
    git(checkout, "push", "-q", "origin", "main:refs/heads/release")
    assert forge.find_pull(head) is None
    pull = propose(head.branch, draft=True)
    assert (pull.state, pull.base, pull.is_draft) == (PullState.OPEN, "main", True)
    assert pull.head_commit == git(checkout, "rev-parse", "HEAD")
    assert pull.url.startswith(world.url)
    again = trouble_of(lambda: forge.open_pull(head, "main", "Again", "", draft=False))
    assert again.trouble == Trouble.REFUSED

    for _ in range(2):
        forge.add_to_pull(pull.number, ["agent", "small"], [REVIEWER])
    assert forge.pull(pull.number).review == Review.AWAITED
    forge.edit_pull(pull.number, body="Because ü")
    forge.edit_pull(pull.number, base="release")
    [seen] = world.pulls()
    assert (sorted(seen["labels"]), seen["reviewers"]) == (["agent", "small"], [REVIEWER])
    assert (seen["body"], seen["base"], seen["draft"]) == ("Because ü", "release", True)

    assert forge.find_pull(head).number == pull.number
    forge.close_pull(pull.number)
    assert forge.find_pull(head).state == PullState.CLOSED


def test_a_branch_of_a_fork_is_not_taken_for_its_namesake(world, forge, propose):
    fork = world.fork()
    pull = propose("cart", source=fork)
    assert forge.find_pull(Head(fork[0], "cart")).number == pull.number
    assert forge.find_pull(Head(world.repository, "cart")) is None


def test_checks_are_the_latest_runs_on_one_commit(world, forge, propose, checkout):
    pull = propose("cart")
    head = pull.head_commit
    assert forge.checks(head, pull.number) == []
    for name in ("lint", "types", "docs"):
        world.report_check(head, name, "passed")
    world.report_check(head, "build", "pending")
    world.report_check(head, "tests", "failed", "AssertionError: 3 != 4")
    checks = {check.name: check for check in forge.checks(head, pull.number)}
    assert {name: check.state for name, check in checks.items()} == {
        **dict.fromkeys(("lint", "types", "docs"), CheckState.PASSED),
        "build": CheckState.PENDING,
        "tests": CheckState.FAILED,
    }
    assert "3 != 4" in forge.log_of(checks["tests"]) + checks["tests"].summary

    world.report_check(head, "tests", "passed")
    [rerun] = [check for check in forge.checks(head, pull.number) if check.name == "tests"]
    assert rerun.state == CheckState.PASSED and rerun.id != checks["tests"].id
    assert forge.checks(git(checkout, "rev-parse", "main")) == []


def test_comments_come_by_every_channel_and_are_answered_in_place(world, forge, propose):
    number = propose("cart").number
    for count in range(4):
        world.comment(number, STRANGER, f"Remark {count}")
    world.comment(number, REVIEWER, "Rename this", "cart.py", 2)
    world.review(number, REVIEWER, approve=False, text="Needs a test")
    comments = forge.comments(number)
    assert len({comment.id for comment in comments}) == len(comments)
    assert [c.created_at for c in comments] == sorted(c.created_at for c in comments)
    said = {comment.text: comment for comment in comments}
    assert [c.text for c in comments if c.author == STRANGER] == [f"Remark {n}" for n in range(4)]
    assert (said["Remark 0"].kind, said["Remark 0"].is_bot) == (CommentKind.GENERAL, False)
    inline = said["Rename this"]
    assert (inline.kind, inline.path, inline.line) == (CommentKind.INLINE, "cart.py", 2)
    assert said["Needs a test"].author == REVIEWER
    assert forge.pull(number).review == Review.CHANGES_REQUESTED

    forge.reply(number, "Renamed", inline)
    forge.reply(number, "Tested", said["Needs a test"])
    said = {comment.text: comment for comment in forge.comments(number)}
    assert inline.thread and said["Renamed"].thread == inline.thread
    assert {(ME, "Renamed"), (ME, "Tested")} <= set(world.said_on(number))
    world.review(number, REVIEWER, approve=True)
    assert forge.pull(number).review == Review.APPROVED


def test_a_mark_changes_with_each_piece_of_news(world, forge, propose, checkout):
    pull = propose("cart")
    number = pull.number

    def push(branch, text):
        git(checkout, "checkout", "-q", branch)
        commit(checkout, {"cart.py": text})
        git(checkout, "push", "-q", "origin", branch)

    assert list(forge.marks([number, 999])) == [number]
    soon(lambda: forge.marks([number]) == forge.marks([number]))
    for news in (
        lambda: world.report_check(pull.head_commit, "tests", "pending"),
        lambda: world.report_check(pull.head_commit, "tests", "failed"),
        lambda: world.comment(number, REVIEWER, "Why?"),
        lambda: world.comment(number, REVIEWER, "And here?", "cart.py", 1),
        lambda: world.review(number, REVIEWER, approve=True),
        lambda: push("cart", "three\n"),
    ):
        before = forge.marks([number])
        news()
        soon(lambda before=before: forge.marks([number]) != before)
    soon(lambda: forge.pull(number).conflicts is False)
    before = forge.marks([number])
    push("main", "four\n")
    soon(lambda: forge.pull(number).conflicts)
    soon(lambda: forge.marks([number]) != before)
    before = forge.marks([number])
    world.close_pull(number)
    assert forge.marks([number]) != before


def test_it_merges_only_what_the_rules_allow_and_was_expected(world, forge, propose, checkout):
    world.protect("main", "tests")
    pull = propose("cart")
    number, head = pull.number, pull.head_commit
    assert not forge.merge(number, head, "squash")
    world.report_check(head, "tests", "passed")
    assert not forge.merge(number, head, "squash")
    world.review(number, REVIEWER, approve=True)
    assert not forge.merge(number, git(checkout, "rev-parse", "main"), "squash")
    soon(lambda: forge.merge(number, head, "squash"))
    merged = forge.pull(number)
    assert merged.state == PullState.MERGED
    assert git(checkout, "ls-remote", "origin", "refs/heads/main").startswith(merged.merge_commit)


@pytest.mark.parametrize("strategy", ["merge", "squash", "rebase"])
def test_a_merge_by_someone_else_is_seen_without_its_branch(world, forge, propose, strategy):
    pull = propose("cart")
    world.merge(pull.number, strategy, delete_branch=True)
    found = forge.find_pull(Head(world.repository, "cart"))
    assert (found.number, found.state) == (pull.number, PullState.MERGED)
    assert found.head_commit == pull.head_commit


def test_issues_are_listed_by_label_and_read(world, forge, propose):
    numbers = [world.open_issue(STRANGER, f"Fault {n}", f"Text {n}") for n in range(6)]
    assert forge.labelled_issues("agent") == []
    for number in numbers[:5]:
        world.label_issue(number, REVIEWER, "agent")
    world.close_issue(numbers[0])
    forge.add_to_pull(propose("cart").number, ["agent"], [])
    assert sorted(issue.number for issue in forge.labelled_issues("agent")) == numbers[1:5]
    issue = forge.issue(numbers[1])
    assert (issue.title, issue.text, issue.author) == ("Fault 1", "Text 1", STRANGER)
    assert issue.is_open and issue.labels == ("agent",) and issue.url.endswith(f"/{issue.number}")
    assert not forge.issue(numbers[0]).is_open
    assert trouble_of(lambda: forge.issue(999)).trouble == Trouble.MISSING
    for count in range(4):
        world.comment_on_issue(issue.number, REVIEWER, f"Remark {count}")
    said = [(comment.author, comment.text) for comment in forge.issue_comments(issue.number)]
    assert said == [(REVIEWER, f"Remark {count}") for count in range(4)]


def test_a_labelling_never_has_a_later_text(world, forge):
    number = world.open_issue(STRANGER, "Fault", "As it was read")
    assert forge.labelling(number, "agent") is None
    world.label_issue(number, REVIEWER, "agent")
    world.comment_on_issue(number, STRANGER, "Thank you")
    labelling = forge.labelling(number, "agent")
    assert (labelling.by, labelling.title, labelling.text) == (REVIEWER, "Fault", "As it was read")
    world.edit_issue(number, STRANGER, "Something else")
    assert forge.labelling(number, "agent").text in ("As it was read", None)


def test_troubles_are_told_apart_and_hold_no_token(world):
    wrong = trouble_of(client(world, token="made-up-and-wrong").login)
    assert wrong.trouble == Trouble.LOGIN and "made-up-and-wrong" not in str(wrong)
    lost = trouble_of(lambda: client(world, repository="acme/none").labelled_issues("agent"))
    assert lost.trouble == Trouble.MISSING
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        away = trouble_of(client(world, url=f"http://127.0.0.1:{deaf.getsockname()[1]}").login)
    assert away.trouble == Trouble.AWAY and world.token not in str(away)
