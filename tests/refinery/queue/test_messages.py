"""What merge commits, squash commits and pull requests say."""

import pytest

from gastown._core.store.session import writing
from gastown._core.store.tables.queue import MergeRequest
from tests.refinery.queue.test_exact_commit import AWS_KEY, global_hook
from tests.support.repos import git

pytestmark = pytest.mark.slow


def landed(line):
    return git(line.origin, "log", "-1", "--format=%B", "main").strip().split("\n\n")


@pytest.mark.parametrize(("strategy", "body"), [("merge", "Merge branch"), ("squash", "Change a")])
def test_the_subject_is_the_tasks_title(line, strategy, body):
    line.set(refinery__strategy=strategy)
    git(line.t.home, "config", "--global", "commit.cleanup", "strip")
    mr = line.request({"a": ""}, text="#12: round `$(totals)` up.\n\nSee the invoice.")
    line.advance()

    subject, middle, trailer = landed(line)
    assert (subject, trailer) == ("#12: round `$(totals)` up", f"Task: {line[mr].task_id}")
    assert middle.startswith(body)


@pytest.mark.parametrize("strategy", ["merge", "squash"])
def test_a_hook_that_demands_a_form_of_subject_does_not_stop_the_queue(line, strategy):
    line.set(refinery__strategy=strategy)
    mr = line.request({"a": ""}, text="Round up")
    global_hook(line, "commit-msg", 'head -1 "$1" | grep -qE "^(Merge|Change) "')
    line.advance()

    assert (line[mr].status, line.files) == ("merged", {"a"})
    assert landed(line)[0].startswith(("Merge branch", "Change a"))


def test_a_key_in_the_task_stays_out_of_the_history(line):
    mr = line.request({"a": ""}, text=f"Stop using {AWS_KEY}")
    line.advance()

    assert line[mr].status == "merged" and AWS_KEY not in git(line.origin, "log", "main")


def test_a_pull_request_has_the_summary_as_code_so_that_it_closes_no_issue(line, tmp):
    line.set(refinery__mode="pr", refinery__pr_command=f"cat > {tmp}/body; echo url")
    mr = line.request({"a": ""}, text="Round up")
    with writing(line.town) as db:
        db.need(MergeRequest, mr).summary = "Done.\n\nFixes #12"
    line.advance()

    quoted = "\n\n    The agent's summary:\n      | Done.\n      |\n      | Fixes #12\n\n"
    assert quoted in (tmp / "body").read_text()
