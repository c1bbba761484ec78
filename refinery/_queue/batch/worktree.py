"""The Refinery's own worktree, where requests are put on top of the target and tested.

It belongs to a private repository, and both are made afresh for each test run. So nothing that a
hook, the set-up or a test does with git outlasts that run.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from gastown._core.environments.tokens import without_tokens
from gastown._core.errors import GtError
from gastown._core.ledger.events import record
from gastown._core.rigs.private_repo import bring_in, make_private_repo
from gastown._core.rigs.repo import forget_worktree
from gastown._core.store.session import writing
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.system.git import (
    NETWORK_TIMEOUT,
    NO_HOOKS,
    error_summary,
    fallback_identity,
    git,
    is_ancestor,
    try_git,
)
from gastown._core.system.mounts import refuse_mounts
from gastown._core.system.processes import end_processes
from gastown._core.system.removal import discard
from gastown._core.system.run import Result
from polecat._checkout.worktree import Likeness, is_plain, likeness_for, make_worktree
from polecat._sandbox.own_environment import with_own_commands
from polecat._sandbox.worktree import tear_down
from polecat._warm.entries import cache_of
from polecat._warm.set_up import prepare_worktree
from polecat._warm.site import Site
from polecat._warm.spent import put_off_packages
from refinery._queue.batch.exact_files import restore_tracked_files
from refinery._queue.batch.messages import commit_message, title_for
from refinery._queue.context import Refused, RoundContext
from refinery._queue.environments import gate_repointer

_T = TypeVar("_T")


class Conflict(Exception):
    def __init__(self, files: list[str]) -> None:
        super().__init__(files)
        self.files = files


class Worktree:
    _like: Likeness
    """The person's checkout, as it was at the last reset."""
    _made_at: str
    """The commit of the last reset."""

    def __init__(self, context: RoundContext, env: dict[str, str]) -> None:
        self._context, self.path = context, context.worktree
        self.own = gate_repointer(context.town, context.rig.name, self.path, env, context.settings)
        self._env = self.own.environment()
        # With the marker, what a hook leaves running can be ended.
        name, marker = context.canceller.marker
        hooks_env = without_tokens(self._env, context.settings)
        self._git_env = fallback_identity(context.repo) | hooks_env | {name: marker}
        # If a hook deleted `.git`, git must not go on to clean a repository around the town.
        self._git_env["GIT_CEILING_DIRECTORIES"] = str(self.path.parent)
        self._options = ["-c", "rerere.enabled=false", "-c", "submodule.recurse=false"]
        # A pull request is the request's own commit, so no hook may change what is tested for it.
        as_pull_request = context.settings.refinery.effective_mode == "pr"
        self._hooks = NO_HOOKS if as_pull_request else ()
        self._slung_env = env
        self._has_only_merged = False

    @property
    def run_env(self) -> dict[str, str]:
        """The environment of the set-up and test commands."""
        context = self._context
        return without_tokens(self.own.environment(), context.settings) | {
            "GT_TOWN_ROOT": str(context.town.root),
            "GT_RIG": context.rig.name,
            "GT_ROLE": f"{context.rig.name}/refinery",
            "GT_SLOT": str(context.rig.slot),
            context.canceller.marker[0]: context.canceller.marker[1],
        }

    def reset(self, commit: str) -> None:
        """Replace the worktree and its repository with new ones, at `commit`."""
        context = self._context
        self._has_only_merged = False
        discard_worktree(context, in_a_hurry=True)
        self._like, self._made_at = self._likeness(), commit
        make_private_repo(context.repo, _repo_of(context))
        make_worktree(self._like, _repo_of(context), self.path, commit)

    def renew(self, commit: str) -> None:
        """Like `reset`, but keep what nothing but git's own merges has touched, which is faster."""
        if self._has_only_merged and self._like == self._likeness() and is_plain(self._like):
            # Other attributes can change how a file is written though the file is the same.
            attributes = ("--name-only", self._made_at, commit, "--", "*.gitattributes")
            if not git(self._context.repo, "diff-tree", "-r", *attributes):
                self._go_to(commit)
                return
        self.reset(commit)

    def set_up(self, commit: str) -> list[str]:
        """Set up a worktree that was just reset. Return the tracked files that it had changed."""
        context = self._context
        self.own.start_afresh()
        prepare_worktree(
            Site(
                context.town,
                context.rig,
                context.settings,
                self.path,
                self._like,
                self.own,
                self.run_env,
                context.branch,
                context.canceller.check,
            )
        )
        return restore_tracked_files(self.path, commit, self._git_env)

    def tear_down(self) -> None:
        """Undo the set-up, so that the next one does not find its port or database taken."""
        context = self._context
        if not (
            context.settings.polecat.setup_command or context.settings.polecat.teardown_command
        ):
            return
        try:
            tear_down(self.path, with_own_commands(context.settings, self.own), self.run_env)
        except GtError as error:
            with writing(context.town) as db:
                record(db, "teardown_failed", error.message, rig=context.rig.name)

    def apply(self, request: MergeRequest, onto: str) -> str:
        """Put the request on top of `onto`, and return the commit as the hooks left it.

        Raise `Conflict` or `Refused`.
        """
        self._go_to(onto)
        return self._with_set_up_if_refused(onto, lambda: self._apply(request, onto))

    def replay(self, commits: Sequence[str], onto: str) -> str:
        """Copy commits onto another, and return the last copy. Raise `Conflict` or `Refused`."""
        self._go_to(onto)
        self._run("cherry-pick", "--keep-redundant-commits", *commits, hooks=NO_HOOKS)
        return self._result(onto)

    def join(self, commit: str, other: str, message: str) -> str:
        """Merge another commit into one, and return the result. Raise `Conflict` or `Refused`."""
        self._go_to(commit)
        self._run("merge", "--ff", "--no-edit", "--no-autostash", "-m", message, other)
        return self._result(commit)

    def before_push(self, commit: str, check: Callable[[], None]) -> None:
        """Call `check`, which runs the pre-push hook, where the files are those of `commit`."""
        # `gh` is run in the worktree, so a pull request needs one in any case.
        if self._context.settings.refinery.effective_mode == "pr" or not is_plain(self._likeness()):
            self.reset(commit)
            self._with_set_up_if_refused(commit, check)

    def _likeness(self) -> Likeness:
        context = self._context
        return likeness_for(
            context.town, context.rig, context.settings, self._slung_env, for_gate=True
        )

    def _with_set_up_if_refused(self, commit: str, action: Callable[[], _T]) -> _T:
        try:
            return action()
        except Refused:
            if not self._context.settings.polecat.setup_command:
                raise
        self.reset(commit)
        try:
            self.set_up(commit)  # A hook may need what the set-up installs.
            return action()
        finally:
            self._has_only_merged = False
            self.tear_down()

    def _go_to(self, commit: str) -> None:
        """Get ready to commit on top of `commit`. The merges of one batch share a repository."""
        if not self._has_only_merged:
            self.reset(commit)
            return
        self._has_only_merged = False
        refuse_mounts(self.path.resolve())
        self._run("checkout", "--quiet", "--force", "--detach", commit, hooks=NO_HOOKS)
        self._run("clean", "--quiet", "-ffd")

    def _apply(self, request: MergeRequest, onto: str) -> str:
        strategy = self._context.settings.refinery.strategy
        if strategy == "merge":
            self._under_title(request, onto, lambda title: self._merge(request, title))
        elif strategy == "squash" or self._has_merges(request, onto):
            # A rebase drops merge commits, and with them the conflicts that they resolved.
            self._under_title(request, onto, lambda title: self._squash(request, onto, title))
        else:
            self._run("checkout", "--quiet", "--detach", request.commit, hooks=NO_HOOKS)
            self._run("rebase", "--no-autosquash", "--no-autostash", "--no-update-refs", onto)
        return self._result(onto)

    def _result(self, onto: str) -> str:
        """Copy the commit that was just made into the rig's repository, and return it."""
        context, head = self._context, self._run("rev-parse", "HEAD")
        bring_in(context.repo, _repo_of(context), head, self._env)
        if not is_ancestor(context.repo, onto, head):
            raise Refused(
                "commit", f"a hook moved the merge off {context.branch}", "Check your git hooks."
            )
        self._has_only_merged = True
        return head

    def _under_title(self, request: MergeRequest, onto: str, commit: Callable[[str], None]) -> None:
        """Commit with the task's title as the subject, or without it if a hook will not have it.

        A hook may demand a form such as "fix: ...", which the agent's own subjects have passed.
        """
        if title := title_for(self._context.town, request):
            try:
                return commit(title)
            except Refused:
                if not self._has_message_hook():
                    raise
            refuse_mounts(self.path.resolve())
            self._run("reset", "--quiet", "--hard", onto, hooks=NO_HOOKS)
        return commit("")

    def _merge(self, request: MergeRequest, title: str) -> None:
        plain = f"Merge branch '{request.branch}' into {self._context.branch}"
        options = ("--no-ff", "--no-edit", "--no-autostash", "--cleanup=whitespace")
        self._run("merge", *options, "-m", commit_message(request, title, plain), request.commit)

    def _squash(self, request: MergeRequest, onto: str, title: str) -> None:
        self._run("merge", "--squash", "--ff", "--no-autostash", request.commit)
        log = ("log", "--reverse", "--no-merges", "--no-show-signature", "-z")
        commits = self._run(*log, "--format=%an <%ae>%n%B", f"{onto}..{request.commit}")
        entries = [entry.partition("\n") for entry in commits.split("\0") if entry]
        message = "\n\n".join(text.strip() for _, _, text in entries).strip()
        author = [f"--author={entries[0][0]}"] if entries else []
        commit = ("commit", "--allow-empty", "--cleanup=whitespace", *author, "--file=-")
        self._run(
            *commit, stdin=commit_message(request, title, message or f"Merge {request.branch}")
        )

    def _has_message_hook(self) -> bool:
        hook = self._git(*self._hooks, "rev-parse", "--git-path", "hooks/commit-msg").text
        return (self.path / hook).is_file()

    def _has_merges(self, request: MergeRequest, onto: str) -> bool:
        return bool(self._run("rev-list", "--merges", "-1", f"{onto}..{request.commit}"))

    def _run(self, *args: str, stdin: str | None = None, hooks: Sequence[str] = ()) -> str:
        result = self._git(*(hooks or self._hooks), *args, stdin=stdin)
        if result.ok:
            return result.text
        unmerged = self._git("diff", "--name-only", "-z", "--diff-filter=U").text
        if files := [name for name in unmerged.split("\0") if name]:
            raise Conflict(files)
        raise Refused(
            "commit",
            f"git {args[0]} failed: {error_summary(result)}",
            "Check your git hooks and signing key, or choose another refinery.strategy.",
        )

    def _git(self, *args: str, stdin: str | None = None) -> Result:
        return try_git(
            self.path,
            *self._options,
            *args,
            env=self._git_env,
            stdin=stdin,
            timeout=NETWORK_TIMEOUT,
        )


def discard_worktree(context: RoundContext, *, in_a_hurry: bool = False) -> None:
    end_processes(context.canceller.marker)
    if in_a_hurry:
        put_off_packages(context.worktree, cache_of(context.town, context.rig.name))
    discard(context.worktree)
    discard(_repo_of(context))
    forget_worktree(context.repo, context.worktree)  # Version 0.1 made it in the rig's repository.


def _repo_of(context: RoundContext) -> Path:
    return context.worktree.with_name("repo.git")
