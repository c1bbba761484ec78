"""Opens one pull request for a request that has passed, where the target is protected."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent

from gastown._core.console.quoting import agents_words, title_of
from gastown._core.console.text import last_lines, one_line, storable
from gastown._core.errors import GtError
from gastown._core.rigs.lfs import send_objects
from gastown._core.store.session import reading, writing
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.system.git import NETWORK_TIMEOUT, git
from gastown._core.system.user_commands import run_command
from polecat._state.requests import task_of
from refinery._queue.context import Refused, RoundContext
from refinery._queue.landing.checkout import fetch_into_checkout
from refinery._queue.landing.push import push

_QUIET_GH = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
_LONGEST_TASK = 20_000


def open_pull_request(context: RoundContext, request: MergeRequest) -> str | None:
    """Open a pull request and return its address, or None if a killed run may have opened one."""
    rig, env, command = context.rig, context.env(request), context.settings.refinery.pr_command
    # If the rig is a local checkout, the pull request belongs on that checkout's own origin.
    where = Path(rig.url) if rig.local else context.worktree
    if not command and not shutil.which("gh", path=env.get("PATH")):
        raise GtError(
            "cannot open a pull request: `gh` is not installed",
            "Install it and run `gh auth login`, or set refinery.pr_command.",
        )
    push_its_branch(context, request)
    title, body = _describe(context, request)
    if command:
        facts = {"GT_BRANCH": request.branch, "GT_TARGET": request.target, "GT_TITLE": title}
        facts |= {"GT_ISSUE": request.task_id or "", "GT_COMMIT": request.commit}
        return _by_command(context, request, where, env | facts, body)
    ends = (f"--head={request.branch}", f"--base={request.target}")
    listing = ["gh", "pr", "list", *ends, "--state=open", "--json=url", "--jq=.[].url"]
    creation = ["gh", "pr", "create", *ends, f"--title={title}", "--body-file=-"]
    env = env | _QUIET_GH
    return _run(listing, where, env, "") or _run(creation, where, env, body) or request.branch


def push_its_branch(context: RoundContext, request: MergeRequest) -> None:
    rig, env = context.rig, context.env(request)
    source, hint = Path(rig.url) if rig.local else context.repo, "Check what the remote allows."
    if rig.local:
        fetch_into_checkout(context, request.commit, env)
    send_objects(context.repo, rig, context.target, request.commit, env, onward=True)
    # A polecat's branch may still have the commits that were left out. The person's is theirs.
    force = bool(request.submitted_commit and request.worker != "mayor")
    push(context, source, request.commit, request.branch, env, hint, force=force)


def _by_command(
    context: RoundContext, request: MergeRequest, where: Path, env: dict[str, str], body: str
) -> str | None:
    """Run `refinery.pr_command`, but not twice: it cannot say whether a killed run got through."""
    if request.opening_pull_request:
        return None
    _set_opening(context, request, True)
    try:
        return _run(context.settings.refinery.pr_command, where, env, body) or request.branch
    except GtError:
        _set_opening(context, request, False)
        raise


def _set_opening(context: RoundContext, request: MergeRequest, opening: bool) -> None:
    with writing(context.town) as db:
        db.need(MergeRequest, request.id).opening_pull_request = opening


def _run(command: str | Sequence[str], where: Path, env: dict[str, str], stdin: str) -> str:
    """Run a command, and return the last line that it printed."""
    outcome = run_command(
        command, cwd=where, env=env, stdin=stdin, timeout=NETWORK_TIMEOUT, separate_errors=True
    )
    if not outcome.ok:
        cause = last_lines(outcome.errors or outcome.output, 4) or f"exit status {outcome.code}"
        raise Refused(
            "pr",
            f"cannot open a pull request: {one_line(cause, 400)}",
            "Check `gh auth status`, or refinery.pr_command.",
        )
    return one_line(last_lines(outcome.output, 1), 300)


def _describe(context: RoundContext, request: MergeRequest) -> tuple[str, str]:
    with reading(context.town) as db:
        task = task_of(db, request)
    log = ("log", "--reverse", "--no-merges", "--no-show-signature", "--format=%s")
    subjects = git(context.repo, *log, f"{context.target}..{request.commit}").strip()
    text = storable(task.text.strip()[:_LONGEST_TASK] if task else subjects)
    gates = "\n".join(f"- {gate['gate']}: {gate['summary']}" for gate in request.gates)
    # As a block of code, so that it mentions nobody and closes no issue.
    words = indent(agents_words(request.summary, most_rows=200), "    ")
    body = f"{text}\n\n{words}".rstrip() + f"\n\nOn top of {context.target[:9]}:\n\n{gates}\n"
    return title_of(text) or request.branch, body
