"""Opens a pull request with `refinery.pr_command`, or with `gh` if the forge cannot be asked."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from gastown._core.console.text import last_lines, one_line
from gastown._core.errors import GtError
from gastown._core.rigs.remotes import NoForge, parse_remote, remotes_of
from gastown._core.store.session import writing
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.system.git import NETWORK_TIMEOUT
from gastown._core.system.user_commands import run_command
from refinery._queue.context import Refused, RoundContext
from refinery._queue.pulls.branch import push_request
from refinery._queue.pulls.describe import describe

_QUIET_GH = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}


def open_by_command(context: RoundContext, request: MergeRequest) -> str | None:
    """Open a pull request and return its address, or None if a killed run may have opened one."""
    rig, env, command = context.rig, context.env(request), context.settings.refinery.pr_command
    # If the rig is a local checkout, the pull request belongs on that checkout's own origin.
    where = Path(rig.url) if rig.local else context.worktree
    if not command and not shutil.which("gh", path=env.get("PATH")):
        raise GtError(
            "cannot open a pull request: the forge is not known, and `gh` is not installed",
            "Set forge.kind and forge.url, or refinery.pr_command.",
        )
    push_request(context, request, request.branch)
    title, body = describe(context.town, request)
    if command:
        facts = {"GT_BRANCH": request.branch, "GT_TARGET": request.target, "GT_TITLE": title}
        facts |= {"GT_ISSUE": request.task_id or "", "GT_COMMIT": request.commit}
        return _by_command(context, request, where, env | facts, body)
    repository, fork_owner = _place_for_gh(context, env)
    head = f"{fork_owner}:{request.branch}" if fork_owner else request.branch
    base = [f"--base={request.target}", *([f"--repo={repository}"] if repository else [])]
    creation = ["gh", "pr", "create", f"--head={head}", *base, f"--title={title}", "--body-file=-"]
    # `gh pr list` takes no owner, and other people's forks have branches of the same name.
    is_ours = ".isCrossRepository | not"
    if fork_owner:
        is_ours = f'(.headRepositoryOwner.login // "" | ascii_downcase) == {json.dumps(fork_owner)}'
    listing = ["gh", "pr", "list", f"--head={request.branch}", *base, "--state=open"]
    listing += ["--json=url,isCrossRepository,headRepositoryOwner"]
    listing += [f"--jq=.[] | select({is_ours}) | .url"]
    env = env | _QUIET_GH
    return _run(listing, where, env, "") or _run(creation, where, env, body) or request.branch


def _place_for_gh(context: RoundContext, env: Mapping[str, str]) -> tuple[str, str]:
    """Return the repository's address, and the owner of the fork that has the branch, or "".

    Left to itself, `gh` chooses `upstream`, and looks there for a branch that is only in `origin`.
    """
    settings = context.settings.forge
    try:
        remotes = remotes_of(context.town, context.rig, settings, env)
    except NoForge:
        return "", ""
    pushed, base = parse_remote(remotes.push, env), parse_remote(remotes.base, env)
    if not base.server:
        return "", ""
    path = "/".join(remotes.chosen_for_gh.split("/")[-2:]) or settings.repository or base.path
    is_fork = pushed.path.lower() != path.lower()
    repository = remotes.chosen_for_gh or f"{base.server}/{path}"
    return repository, pushed.path.partition("/")[0].lower() if is_fork else ""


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
