"""`gt mq`."""

import click

from gastown._cli.calling import call
from gastown._cli.options import id_and_rig, id_argument, one_rig_name, rig_argument, rig_option
from gastown._core.console.output import json_option, report, warn
from gastown._views.request import request_page, request_table
from gastown.api import GtError
from gastown.api._areas.completion import ListNames
from gastown.api._areas.queue import (
    ApproveRequests,
    ListRequests,
    QueuedRequest,
    RejectRequest,
    RetryRequest,
    ShowRequest,
    SubmitBranch,
)


@click.command()
@rig_argument
@click.option("--all", "finished_too", is_flag=True, help="Finished requests too.")
@json_option
def mq_list(rig_name: str | None, finished_too: bool, as_json: bool) -> None:
    """List merge requests, in the order that they are taken.

    \b
      gt mq list --all
    """
    requests = call(ListRequests(rig_name, finished_too))
    report(as_json, requests, request_table(requests))


@click.command()
@id_argument
@rig_option
@json_option
def mq_status(words: tuple[str, ...], rig_name: str | None, as_json: bool) -> None:
    """Show a request: where it stands, its gate results and its diff.

    Here and in the other commands, a task's id stands for its latest request.

    \b
      gt mq status mr-k7m2xq4
    """
    shown = call(ShowRequest(*id_and_rig(words, rig_name)))
    report(as_json, shown["request"], request_page(shown))


@click.command()
@click.argument("given", required=False, metavar="[BRANCH]")
@click.argument("rig", required=False)
@rig_option
@click.option("--branch", help="The branch, as an option.")
@click.option("--target", metavar="BRANCH", help="Where it lands. By default, the rig's branch.")
@click.option("--issue", metavar="TASK", help="The task that it completes.")
@click.option("-p", "--priority", type=click.IntRange(0, 4), help="0 goes first. The default is 2.")
@click.option("--no-merge", is_flag=True, help="Hold it for `gt mq approve`.")
@json_option
def mq_submit(
    given: str | None,
    rig: str | None,
    rig_name: str | None,
    branch: str | None,
    target: str | None,
    issue: str | None,
    priority: int | None,
    no_merge: bool,
    as_json: bool,
) -> None:
    """Queue a branch of your checkout or of the origin. Without one, the branch you are on.

    \b
      gt mq submit fix-login --priority 0
    """
    if given and branch:
        raise GtError("two branches were named", "Name one, and give the rig with --rig.")
    rig_name = one_rig_name(rig, rig_name)
    queued = call(SubmitBranch(given or branch, rig_name, issue, priority, no_merge, target))
    request = queued["request"]
    text = f"Queued {request['id']} from {request['branch']}, to land on {request['target']}."
    _report_queued(queued, text, as_json)


@click.command()
@id_argument
@rig_option
@json_option
def mq_retry(words: tuple[str, ...], rig_name: str | None, as_json: bool) -> None:
    """Try the same commit again now, in your present environment.

    \b
      gt mq retry mr-k7m2xq4
    """
    queued = call(RetryRequest(*id_and_rig(words, rig_name)))
    _report_queued(queued, f"Queued {queued['request']['id']} again.", as_json)


@click.command()
@id_argument
@rig_option
@click.option("-m", "--message", "--reason", default="", metavar="TEXT", help="Why.")
@click.option("--rework", is_flag=True, help="Send it back to a polecat, with that feedback.")
@json_option
def mq_reject(
    words: tuple[str, ...], rig_name: str | None, message: str, rework: bool, as_json: bool
) -> None:
    """Take a request out of the queue, and cancel its task or send it back. Its branch stays.

    \b
      gt mq reject mr-k7m2xq4 --rework -m "Keep the old flag working."
    """
    request = call(RejectRequest(*id_and_rig(words, rig_name), message, rework))
    text = f"Sent {request['id']} back." if rework else f"Rejected {request['id']}."
    report(as_json, request, text)


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="[RIG] ID...")
@rig_option
@click.option("--override", is_flag=True, help="Land it although the verifier blocked it.")
@click.option("--own-only", is_flag=True, help="Leave out commits that are not its task's own.")
@json_option
def mq_approve(
    words: tuple[str, ...], rig_name: str | None, override: bool, own_only: bool, as_json: bool
) -> None:
    """Let held requests land. If the target has moved, each is tested again first.

    If one of them cannot be approved, none is. For several ids, --json prints a list.

    \b
      gt mq approve mr-k7m2xq4 mr-p3w8dn2
    """
    if len(words) > 1 and words[0].lower() in map(str.lower, call(ListNames(["rig"]))):
        words, rig_name = words[1:], one_rig_name(words[0], rig_name)
    approved = call(ApproveRequests(words, rig_name, override, own_only))
    _warn_of_stopped_refineries(approved)
    requests = [queued["request"] for queued in approved]
    text = f"Approved {', '.join(request['id'] for request in requests)}."
    report(as_json, requests if len(words) > 1 else requests[0], text)


def _report_queued(queued: QueuedRequest, text: str, as_json: bool) -> None:
    _warn_of_stopped_refineries([queued])
    report(as_json, queued["request"], text)


def _warn_of_stopped_refineries(queued: list[QueuedRequest]) -> None:
    for rig in sorted({each["request"]["rig"] for each in queued if not each["refinery_running"]}):
        warn(f"The Refinery is not running. Start it with `gt refinery start {rig}`.")
