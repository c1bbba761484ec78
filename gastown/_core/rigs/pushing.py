"""How gt and its agents push to a rig's origin, which may be the person's own checkout."""

import shlex
from pathlib import Path

from gastown._core.store.tables.rigs import Rig
from gastown._core.system.files import write_atomically
from gastown._core.system.git import NO_HOOKS, git, try_git

_LEAVE_ALONE = (
    "receive.denyCurrentBranch=refuse",
    "receive.denyDeleteCurrent=refuse",
    "receive.autoGc=false",
)
# Git's own settings for this would cover only branches, and the polecat's own among them.
_UPDATE_HOOK = """\
#!/bin/sh
[ "$1" = {own} ] && exit 0
case $2 in *[!0]*) ;; *) exit 0 ;; esac
git merge-base --is-ancestor "$2" "$3" 2>/dev/null && exit 0
echo "gt: only the person may delete or rewrite $1 in their checkout" >&2
exit 1
"""


def push_options(rig: Rig) -> list[str]:
    """Return the options that make a push from the rig's repository move its refs and no more."""
    options = ["--no-verify", "--no-follow-tags", "--no-recurse-submodules"]
    return [*options, f"--receive-pack={_receiver()}"] if rig.local else options


def protect_checkout(repo: Path, rig: Rig, target: str, branch: str) -> None:
    """Keep an agent's own `git push` from harming a checkout.

    It runs none of its hooks, cannot move the target, and deletes or rewrites only `branch`.
    A server chooses its own receiving program, so there only branch protection can refuse a push.
    """
    if rig.local:
        hidden = (f"receive.hideRefs=refs/heads/{name}" for name in sorted({target, rig.branch}))
        hooks = repo / "gt-receiving"
        receiver = _receiver(*hidden, f"core.hooksPath={hooks}")
        git(repo, "config", "remote.origin.receivepack", receiver)
        hooks.mkdir(exist_ok=True)
        script = _UPDATE_HOOK.format(own=shlex.quote(f"refs/heads/{branch}"))
        write_atomically(hooks / "update", script, mode=0o700, durable=False)


def unprotect_checkout(repo: Path, rig: Rig) -> None:
    """Undo that if a server has taken the checkout's place, since it would refuse the program."""
    if not rig.local:
        try_git(repo, "config", "--unset", "remote.origin.receivepack", "receive.hideRefs=")


def _receiver(*settings: str) -> str:
    options = (word for setting in (*_LEAVE_ALONE, *settings) for word in ("-c", setting))
    return shlex.join(["git", *NO_HOOKS, *options, "receive-pack"])
