"""What is particular to GitHub. `test_contract.py` has what all forges share."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from refinery._forge.github.api import api_root
from refinery._forge.interface import ForgeError, Trouble
from refinery._forge.records import CheckState, CommentKind, Head, Labelling
from tests.forge.github.world import HOURLY_ALLOWANCE
from tests.forge.world import ME, REVIEWER, STRANGER

pytestmark = pytest.mark.slow


def error_of(call):
    with pytest.raises(ForgeError) as raised:
        call()
    return raised.value


def test_each_kind_of_github_has_its_api_where_it_says():
    assert api_root("https://github.com") == "https://api.github.com/"
    assert api_root("https://acme.ghe.com") == "https://api.acme.ghe.com/"
    assert api_root("https://git.acme.invalid:8443") == "https://git.acme.invalid:8443/api/v3/"


def test_the_library_is_imported_only_when_used():
    code = "import sys, refinery._daemon, refinery._forge.connect; exit('githubkit' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[3])


def test_jobs_runs_of_other_apps_and_statuses_are_all_checks(server, world, forge, pull):
    head = pull.head_commit
    world.report_check(head, "tests", "failed", "x" * 3_000_000 + "\n3 != 4\n")
    world.report_check(head, "jenkins", "failed", "Build 7 failed", external=True)
    world.report_check(head, "expired", "failed")
    world.report_check(head, "docs", "skipped")
    world.report_check(head, "sonar", "failed", "Two smells")
    server.app_of[world.model.checks[-1].id] = "sonarcloud"
    checks = {check.name: check for check in forge.checks(head)}

    assert checks["docs"].state == CheckState.SKIPPED and len(checks) == 5
    log = forge.log_of(checks["tests"])
    assert log.endswith("x\n3 != 4\n") and 1_000_000 < len(log) <= 1 << 20
    download = server.requests[-1]
    assert download.path.startswith("/storage/") and "Authorization" not in download.headers
    assert forge.log_of(checks["sonar"]) == "Two smells"
    assert (checks["jenkins"].summary, forge.log_of(checks["jenkins"])) == ("Build 7 failed", "")
    assert forge.log_of(checks["expired"]) == ""
    server.fail_next("bad_token", matching="/storage/")
    assert error_of(lambda: forge.log_of(checks["tests"])).trouble == Trouble.AWAY


def test_a_pass_hides_a_failure_of_its_own_workflow_only(server, world, forge, pull):
    for workflow, state in ((1, "failed"), (2, "failed"), (1, "passed")):
        world.report_check(pull.head_commit, "build", state)
        server.workflow_of[world.model.checks[-1].id] = workflow
    assert sorted(check.state for check in forge.checks(pull.head_commit)) == ["failed", "passed"]


def test_long_threads_are_read_whole_and_what_is_settled_says_so(server, world, forge, pull):
    number, model = pull.number, world.model.pulls[pull.number]
    firsts = [world.comment(number, REVIEWER, f"Line {n}", "cart.py", n) for n in range(1, 6)]
    for count in range(7):
        model.comment(STRANGER, f"Reply {count}", "cart.py", 5, firsts[4].id)
    world.review(number, REVIEWER, approve=False, text="Dismissed").dismissed = True
    server.hidden.add(world.comment(number, REVIEWER, "Hidden").id)
    server.unsent.add(world.comment(number, ME, "Half a thought", "cart.py", 1).id)
    server.unsent.add(world.review(number, ME, approve=False, text="Half a review").id)
    before = forge.marks([number])
    firsts[0].resolved = True

    assert forge.marks([number]) != before
    comments = forge.comments(number)
    assert [c.text for c in comments if c.is_resolved] == ["Line 1", "Dismissed", "Hidden"]
    last = [c for c in comments if c.line == 5]
    assert [c.text for c in last] == ["Line 5", *(f"Reply {count}" for count in range(7))]
    assert len(comments) == 14 and len({c.thread for c in last}) == 1

    forge.reply(number, "In the thread", last[-1])
    assert model.comments[-1].thread == firsts[4].id
    model.comments.remove(firsts[4])
    forge.reply(number, "Its thread is gone", last[-1])
    assert (model.comments[-1].text, model.comments[-1].thread) == ("Its thread is gone", None)


def test_a_bot_is_not_taken_for_the_person_of_its_name(world, forge, pull):
    world.comment(pull.number, f"{REVIEWER}[bot]", "Beep")
    world.comment(pull.number, "ghost", "My account is deleted")
    world.model.pulls[pull.number].review("lint[bot]", "commented", "Two remarks")
    assert [(c.author, c.is_bot, c.kind) for c in forge.comments(pull.number)] == [
        (f"{REVIEWER}[bot]", True, CommentKind.GENERAL),
        ("ghost", False, CommentKind.GENERAL),
        ("lint[bot]", True, CommentKind.REVIEW),
    ]
    assert not forge.may_write(f"{REVIEWER}[bot]")


def test_without_the_right_to_push_writers_are_known_by_their_reviews(world, forge, pull):
    world.model.writers.remove(ME)
    for author in (REVIEWER, STRANGER):
        world.comment(pull.number, author, "Rename this", "cart.py", 1)
    forge.comments(pull.number)
    assert [forge.may_write(each) for each in (REVIEWER, STRANGER, "acme")] == [True, False, True]


def test_teams_can_review_and_the_author_is_not_asked(world, forge, pull):
    forge.add_to_pull(pull.number, [], [ME, f"@{REVIEWER}", "acme/shoppers"])
    assert world.pulls()[0]["reviewers"] == [REVIEWER, "shoppers"]


def test_an_administrators_token_passes_over_no_rule(server, world, forge, pull):
    number, head = pull.number, pull.head_commit
    world.protect("main", "tests")
    world.review(number, REVIEWER, approve=True)
    assert not forge.merge(number, head, "merge")
    server.working_out_merges = True
    assert not forge.merge(number, head, "merge")
    assert not [request for request in server.requests if request.method == "PUT"]
    # GitHub itself would not have stopped it.
    assert forge._api.send("PUT", f"pulls/{number}/merge", sha=head)["merged"]
    assert forge.merge(number, head, "merge")


def test_a_merge_queue_is_joined_once_and_not_passed(server, world, forge, pull):
    server.merge_queue = []
    assert not any(forge.merge(pull.number, pull.head_commit, "merge") for _ in range(2))
    assert [(each.number, each.state) for each in server.merge_queue] == [(pull.number, "open")]


@pytest.mark.parametrize("rule", ["settings", "protection", "linear", "methods"])
def test_the_strategy_gives_way_to_what_is_allowed(server, world, forge, pull, rule):
    server.linear_history = rule == "protection"
    world.model.strategies -= {"merge"} if rule == "settings" else set()
    server.rules = {
        "linear": [{"type": "required_linear_history"}],
        "methods": [{"type": "pull_request", "parameters": {"allowed_merge_methods": ["squash"]}}],
    }.get(rule, [])
    assert forge.merge(pull.number, pull.head_commit, "merge")
    assert world.model.pulls[pull.number].merged_how == "squash"


def test_not_knowing_of_conflicts_is_news_only_to_one_who_was_told_so(server, forge, pull):
    before = forge.marks([pull.number])
    server.working_out_merges = True
    assert forge.marks([pull.number]) == before
    assert forge.pull(pull.number).conflicts is None
    server.working_out_merges = False
    assert forge.marks([pull.number]) != before


def test_an_issue_is_read_as_it_was_when_last_labelled(server, world, forge, pull):
    number = world.open_issue(STRANGER, "Fault", "First")
    issue = world.model.issues[number]
    world.label_issue(number, STRANGER, "Agent")
    issue.labels.clear()
    world.edit_issue(number, STRANGER, "As it was read")
    for label in ("bug", "small", "Agent"):
        world.label_issue(number, REVIEWER, label)
    for count in range(5):
        world.edit_issue(number, STRANGER, f"Later {count}")
        issue.record("renamed", STRANGER, issue.title)
        issue.title = f"Later {count}"
    assert forge.labelling(number, "agent") == Labelling(REVIEWER, "Fault", "As it was read")

    server.erased.add("As it was read")
    issue.touch()
    assert forge.labelling(number, "agent").text is None
    server.erased.clear()
    for count in range(100):  # It drops out of the history, and the first text stays in it.
        world.edit_issue(number, STRANGER, f"Much later {count}")
    assert forge.labelling(number, "agent").text is None
    assert "is a pull request" in error_of(lambda: forge.issue(pull.number)).message


def test_an_edit_in_the_labels_own_second_is_a_later_one(world, forge):
    number = world.open_issue(STRANGER, "Fault", "As it was read")
    world.label_issue(number, REVIEWER, "agent")
    world.edit_issue(number, STRANGER, "Something else")
    issue = world.model.issues[number]
    for event in issue.events:
        event.at = issue.at
    assert forge.labelling(number, "agent").text == "As it was read"


def test_every_fault_has_its_trouble_on_both_apis(server, world, forge, pull):
    calls = (
        lambda: forge.marks([pull.number]),
        lambda: forge.comments(pull.number),
        lambda: forge.find_pull(Head(world.repository, "cart")),
        lambda: forge.checks(pull.head_commit),
        lambda: forge.may_write(REVIEWER),
        lambda: forge.labelled_issues("agent"),
        lambda: forge.reply(pull.number, "Done"),
    )
    for fault, trouble, wait in (
        ("5xx", Trouble.AWAY, 0),
        ("empty", Trouble.AWAY, 0),
        ("lost_reply", Trouble.AWAY, 0),
        ("bad_token", Trouble.LOGIN, 0),
        ("forbidden", Trouble.RIGHTS, 0),
        ("rate_limit", Trouble.RATE_LIMIT, 60),
        ("rate_limit_in_words", Trouble.RATE_LIMIT, 60),
    ):
        for call in calls:
            server.fail_next(fault)
            asked = len(server.requests)
            error = error_of(call)
            assert (error.trouble, error.wait) == (trouble, wait), fault
            assert len(server.requests) == asked + 1 and world.token not in str(error)

    server.spent.update(core=HOURLY_ALLOWANCE, graphql=HOURLY_ALLOWANCE)
    for call in calls:
        least = server.resets_at - time.time()
        error = error_of(call)
        assert error.trouble == Trouble.RATE_LIMIT
        assert server.resets_at - time.time() <= error.wait <= least


def test_a_list_that_has_not_changed_is_free_on_all_its_pages(server, world, forge):
    numbers = [world.open_issue(STRANGER, "Fault", "") for _ in range(7)]
    for number in numbers[1:]:
        world.label_issue(number, REVIEWER, "agent")
    first = forge.labelled_issues("agent")
    assert forge.labelled_issues("agent") == first and server.spent["core"] == 2
    world.label_issue(numbers[0], REVIEWER, "agent")
    assert [issue.number for issue in forge.labelled_issues("agent")] == numbers
