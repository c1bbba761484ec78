"""`gt review`."""

from collections import Counter
from contextlib import suppress

import click

from gastown._cli.calling import call
from gastown._cli.commands.mq_try import try_in_shell
from gastown._cli.options import rig_argument
from gastown._core.console.output import (
    json_option,
    page_lines,
    print_json,
    say,
    say_lines,
    screen_width,
    warn,
)
from gastown._core.console.terminal import ask, on_terminal
from gastown._views.request import approval_outcome
from gastown._views.review.page import heading_lines, review_lines
from gastown.api import GtError
from gastown.api._areas.queue import (
    ApproveRequest,
    ListForReview,
    RejectRequest,
    ShownRequest,
    ShowRequest,
    version_of,
)

_CHOICES = "[a]pprove, send [b]ack, [t]ry, [d]iff again, [s]kip, [q]uit: "
_KEYS = {"approve": "a", "back": "b", "send back": "b", "try": "t", "diff": "d", "skip": "s"}
_NOTHING = "No request is held for you."


@click.command()
@rig_argument
@json_option
def review(rig_name: str | None, as_json: bool) -> None:
    """Go through the held requests: read each, then approve it, send it back, try it or skip it.

    Without a terminal it prints them all, and asks nothing.

    \b
      gt review
    """
    if on_terminal() and not as_json:
        _go_through(rig_name)
        return
    held = [call(ShowRequest(wanted)) for wanted in call(ListForReview(rig_name))]
    if as_json:
        print_json([shown["request"] | {"task_text": shown["task_text"]} for shown in held])
        return
    for shown in held:
        say_lines([*review_lines(shown, screen_width()), []])
    advice = 'Decide with `gt mq approve ID...` or `gt mq reject ID --rework -m "NOTE"`.'
    say(advice if held else _NOTHING)


def _go_through(rig_name: str | None) -> None:
    seen: list[str] = []
    outcomes = Counter[str]()
    with suppress(EOFError):
        # The list is read again each time, since requests come and go while the person reads.
        while rest := [each for each in call(ListForReview(rig_name)) if each not in seen]:
            outcomes[_review(rest[0], f"{len(seen) + 1} of {len(seen) + len(rest)}")] += 1
            seen.append(rest[0])
    done = [f"{count} {outcome}" for outcome, count in outcomes.items() if outcome]
    if left := len(call(ListForReview(rig_name))):
        done.append(f"{left} still held")
    say(f"\n{', '.join(done)}." if done else _NOTHING)


def _review(wanted: str, place: str) -> str:
    """Show a request until it is decided, and return how, or "". Raise EOFError to quit."""
    while (shown := call(ShowRequest(wanted)))["request"]["status"] == "held":
        say()
        was_long = page_lines(review_lines(shown, screen_width()))
        if (outcome := _decide(shown, place, remind=was_long)) is not None:
            return outcome
    say(f"{wanted} is {shown['request']['status']} now, so it is passed over.")
    return ""


def _decide(shown: ShownRequest, place: str, *, remind: bool) -> str | None:
    """Ask what to do with the request as it was shown. Return None to have it shown afresh."""
    request = shown["request"]
    while True:
        say_lines([[], *(heading_lines(shown, screen_width()) if remind else ())])
        answer, remind = ask(f"({place}) {_CHOICES}").lower(), False
        try:
            match _KEYS.get(answer, answer):
                case "a":
                    approval = ApproveRequest(request["id"], version=version_of(request))
                    say(approval_outcome(call(approval)))
                    return "approved"
                case "b":
                    if _send_back(shown):
                        return "sent back"
                case "t":
                    try_in_shell(request["id"])
                    remind = True
                case "d":
                    return None
                case "s":
                    return ""
                case "q" | "quit":
                    raise EOFError
                case _:
                    say("Type one of the letters in brackets, then Enter.")
        except GtError as error:
            warn(f"gt: {error}")
            if version_of(call(ShowRequest(request["id"]))["request"]) != version_of(request):
                ask("Press Enter to see it as it is now. ")
                return None


def _send_back(shown: ShownRequest) -> bool:
    request = shown["request"]
    if note := ask("What should change? (Leave it empty to choose again.)\n> "):
        call(RejectRequest(request["id"], message=note, rework=True, version=version_of(request)))
        say(f"Sent {request['id']} back.")
    return bool(note)
