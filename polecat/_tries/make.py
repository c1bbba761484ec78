"""Makes a worktree with a request's change, and sets it up as a sandbox is."""

from gastown._core.environments.tokens import without_tokens
from gastown._core.errors import Conflict
from gastown._core.rigs.private_repo import make_private_repo
from gastown._core.rigs.pushing import protect_checkout
from gastown._core.rigs.repo import pin
from gastown._core.rigs.slots import free_slot
from gastown._core.settings.schema import Settings
from gastown._core.store.session import writing
from gastown._core.store.tables.queue import MergeRequest, RequestStatus
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.files import write_atomically
from gastown._core.system.git import NETWORK_TIMEOUT
from polecat._checkout.worktree import likeness_for, make_worktree
from polecat._tries.edits import contents_of, is_edited
from polecat._tries.place import Try
from polecat._tries.remove import delete, is_disposable
from polecat._warm.set_up import prepare_worktree
from polecat._warm.site import Site


def open_try(tried: Try, rig: Rig, request: MergeRequest, settings: Settings) -> list[str]:
    """Make the worktree, unless it is there already. Return warnings."""
    with tried.lock(wait=settings.polecat.setup_timeout + NETWORK_TIMEOUT):
        record = tried.read()
        if record and record["contents"] is not None:
            is_there, edited = tried.path.exists(), is_edited(tried, record, settings)
            if is_there and record["commit"] == request.commit:
                return [f"It has edits of yours, which are no part of {request.id}."] * edited
            if is_there and not is_disposable(tried, record, settings):
                return [
                    f"Warning: {request.id} has another commit now, but this worktree is in use or"
                    f" has edits. `gt mq try {request.id} --remove` makes room for a new one."
                ]
            if edited:
                raise Conflict(
                    f"cannot make {tried.path} again: it is gone, but commits of yours remain",
                    f"`gt mq try {request.id} --remove --force` salvages them.",
                )
        if record:
            delete(tried, settings)
        try:
            return _make(tried, rig, request, settings)
        except BaseException:
            delete(tried, settings)
            raise


def _make(tried: Try, rig: Rig, request: MergeRequest, settings: Settings) -> list[str]:
    town, rig_repo = tried.town, tried.town.repo(rig.name)
    # After a squash or a rebase, the request's own commit is not kept.
    has_merged = request.status == RequestStatus.MERGED
    commit = (has_merged and request.merge_commit) or request.commit
    tried.path.parent.mkdir(exist_ok=True)
    tried.write(request.commit, None)
    with writing(town) as db:
        write_atomically(tried.slot_file, str(free_slot(db)))
    pin(rig_repo, tried.pin_name, commit)
    like = likeness_for(town, rig, settings, tried.callers_environment())
    make_private_repo(rig_repo, tried.repo)
    protect_checkout(tried.repo, rig, request.target, tried.branch)
    warnings = make_worktree(like, tried.repo, tried.path, commit, tried.branch)
    own = tried.repointer(settings)
    env = without_tokens(own.environment(), settings) | tried.identity()
    site = Site(town, rig, settings, tried.path, like, own, env, request.target, lambda: None)
    warnings += prepare_worktree(site)
    tried.write(request.commit, contents_of(tried, request.commit, settings))
    return warnings
