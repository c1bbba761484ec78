"""Removal takes all that is a polecat's and nothing else, and what it saves can always be had."""

import json
import shutil
import subprocess
import sys
import time

import pytest

from deacon._retention import expire_history
from gastown._core.store.session import close_databases
from gastown._core.store.tables.ledger import Mail
from gastown._core.store.tables.polecats import Polecat, Salvage
from polecat._lifecycle import remove
from polecat._lifecycle.launch import stop_agent
from polecat._salvage.records import salvage_store
from polecat._salvage.saving import capture
from tests.e2e.failures.scenes import change, restored, sling_all, start_next
from tests.support.cli import gt
from tests.support.repos import commit, git, make_checkout, write
from tests.support.town import IDLE
from tests.support.waiting import until


def add_worktree(sandbox, folder):
    git(sandbox, "worktree", "add", "-q", "--detach", folder)
    write(folder, {"draft.txt": folder.name})
    return folder


def left_in_rig(town):
    rig = town.town.rig_dir("shop")
    return [*rig.glob("polecats/*"), *rig.glob("repos/*")]


def test_a_worktree_beside_the_sandbox_outlives_a_nuke_and_its_rig(town):
    [sandbox] = sling_all(town, ash=IDLE)
    add_worktree(sandbox, sandbox.with_name("beside"))
    assert "belongs to no polecat" not in gt("doctor", expect=None).out
    assert "beside" in gt("polecat", "nuke", "shop/ash", expect=1).err

    gt("polecat", "nuke", "shop/ash", "--force")

    assert not left_in_rig(town)
    gt("rig", "remove", "shop", "--force")
    [draft] = town.town.root.glob(".exports/*/ash-*/.salvaged-worktrees/beside/draft.txt")
    assert draft.read_text() == "beside" and git(draft.parent, "status", "-s") == "?? draft.txt"


def test_a_worktree_of_the_rigs_own_repository_outlives_the_rig(town):
    """An agent that version 0.1 started may have made it."""
    beside = town.town.sandbox("shop", "beside")
    git(town.town.repo("shop"), "worktree", "add", "-q", "-b", "side", beside, "origin/main")
    write(beside, {"draft.txt": "mine"})
    gt("rig", "remove", "shop", "--force")
    [draft] = town.town.root.glob(".exports/*/beside-*/draft.txt")
    assert draft.read_text() == "mine"


def test_outside_the_town_only_what_is_surely_the_agents_is_deleted(town):
    town.set(salvage__max_ignored_size="1kB")
    [sandbox] = sling_all(town, ash=IDLE)
    commit(sandbox, {".gitignore": "big\n"})
    checkout = make_checkout(town.folder / "checkout")
    places = ("plain", "checkout/inside", "large", "replaced")
    plain, inside, large, replaced = (add_worktree(sandbox, town.folder / at) for at in places)
    write(large, {"big": "x" * 5000})
    shutil.rmtree(replaced)
    make_checkout(replaced)
    (town.folder / ".git").mkdir()  # As Codex leaves one in /tmp.

    gt("polecat", "nuke", "shop/ash", "--force")

    assert not plain.exists() and (replaced / "README.md").exists() and (large / "big").exists()
    assert (inside / "draft.txt").exists() and (checkout / "README.md").exists()
    told = "".join(mail["body"] for mail in town.mail())
    assert f"{inside} was not deleted" in told and f"{large} was not deleted" in told
    drafts = restored(town, "ash").glob(".salvaged-worktrees/*/draft.txt")
    assert sorted(draft.read_text() for draft in drafts) == ["inside", "large", "plain"]


def test_a_branch_counts_as_pushed_only_if_the_real_origin_has_it(town):
    honest, forked = sling_all(town, ash=IDLE, elm=IDLE)
    git(town.folder, "init", "-q", "--bare", "fork.git")
    git(forked, "remote", "set-url", "origin", town.folder / "fork.git")
    for sandbox in (honest, forked):
        commit(sandbox, {"work.txt": sandbox.name})
        git(sandbox, "push", "-q", "origin", "HEAD")
    gt("polecat", "nuke", "shop/ash")
    assert "1 unpushed commit" in gt("polecat", "nuke", "shop/elm", expect=1).err


def test_an_agent_that_deleted_its_repository_loses_no_file(town):
    [sandbox] = sling_all(town, ash=IDLE)
    commit(sandbox, {"work.txt": "mine"})
    shutil.rmtree(town.town.polecat_repo("shop", "ash"))
    gt("polecat", "nuke", "shop/ash", "--force")
    assert git(restored(town, "ash"), "status", "-s") == "?? work.txt" and not left_in_rig(town)


@pytest.mark.parametrize("mend", ["doctor --fix", "rig remove shop --force"])
@pytest.mark.parametrize("has_sandbox", [True, False])
def test_an_orphaned_repository_is_salvaged_with_its_worktrees(town, mend, has_sandbox):
    [sandbox] = sling_all(town, ash=IDLE)
    head = commit(sandbox, {"work.txt": "mine"})
    add_worktree(sandbox, sandbox.with_name("beside"))
    stop_agent(town.town, town.polecat("ash"))
    change(town, Polecat, town.polecat("ash").id, phase="removed")
    if not has_sandbox:
        shutil.rmtree(sandbox)
    assert "orphaned worktree" in gt("rig", "remove", "shop", expect=1).err

    gt(*mend.split(), expect=None)

    assert not left_in_rig(town)
    [back] = list(town.town.root.glob(".exports/*/ash-*")) or [restored(town, "ash")]
    assert git(back, "rev-parse", "HEAD") == head
    assert (back / ".salvaged-worktrees/beside/draft.txt").exists()


def test_a_retry_works_when_git_may_discover_no_bare_repository(town):
    [sandbox] = sling_all(town, ash=IDLE)
    commit(sandbox, {"work.txt": "mine"})
    write(add_worktree(sandbox, sandbox / "inner").parent, {"draft.txt": "mine"})
    git(town.folder, "config", "--global", "safe.bareRepository", "explicit")
    gt("polecat", "nuke", "shop/ash", "--force")
    gt("task", "retry", town.polecat("ash").task_id, "--no-boot")
    start_next(town)
    [heir] = town.town.rig_dir("shop").glob("polecats/*")
    assert git(heir, "status", "-s").split("\n") == ["?? draft.txt", "?? inner/"]
    gt("rig", "remove", "shop", "--force")


def test_a_service_writes_until_the_teardown_stops_it(town, monkeypatch):
    [sandbox] = sling_all(town, ash=IDLE)
    write(sandbox, {"draft.txt": "mine", "run/log": ""})
    loop = (
        "import itertools, os\n"
        "for n in itertools.count():\n"
        "    if os.path.exists('../../../../stop'): break\n"
        "    open('run/log', 'a').write(f'{n}\\n')\n"
        "    open(f'run/part{n}', 'w').close()\n"
        "    n and os.unlink(f'run/part{n - 1}')\n"
        "open('run/last', 'w').write('stopped')"
    )
    wait = "until [ -s run/last ]; do sleep 0.05; done"
    town.set(polecat__teardown_command=f"touch {town.folder}/stop; {wait}; echo torn > draft.txt")

    def after_a_write(step):
        def delayed(*args):
            size = (log := sandbox / "run/log").stat().st_size
            until(lambda: log.stat().st_size > size or (sandbox / "run/last").exists())
            return step(*args)

        return delayed

    monkeypatch.setattr(capture.Copier, "copy_files", after_a_write(capture.Copier.copy_files))
    monkeypatch.setattr(capture, "check_stored", after_a_write(capture.check_stored))
    with subprocess.Popen([sys.executable, "-c", loop], cwd=sandbox) as service:
        try:
            gt("polecat", "nuke", "shop/ash", "--force")
        finally:
            service.kill()

    back = restored(town, "ash")
    assert not left_in_rig(town) and (back / "draft.txt").read_text() == "mine"
    assert (back / "run/last").read_text() == "stopped"
    first, last = ((back / at / "run/log").read_text() for at in (".", ".git/after-teardown"))
    assert last.startswith(first) and last != first


def test_a_removal_that_is_repeated_after_its_teardown_keeps_the_first_save(town, monkeypatch):
    town.set(polecat__teardown_command="echo torn > draft.txt")
    [sandbox] = sling_all(town, ash=IDLE)
    write(sandbox, {"draft.txt": "mine"})
    with monkeypatch.context() as patch:
        patch.setattr(remove, "delete_belongings", None)
        gt("polecat", "nuke", "shop/ash", "--force", expect=1)
    gt("polecat", "nuke", "shop/ash", "--force")
    assert (restored(town, "ash") / "draft.txt").read_text() == "mine"


@pytest.mark.parametrize("damage", [None, b"", bytes(8192)])
def test_salvages_are_listed_shown_and_restored_without_the_database(town, damage):
    for sandbox in sling_all(town, ash=IDLE, elm=IDLE):
        write(sandbox, {"draft.txt": sandbox.name})
        gt("polecat", "nuke", sandbox.name, "--force")
    # The second is as version 0.1 stored it, with no label.
    (salvage_store(town.town, "shop") / town.rows(Salvage)[1].id / "label.json").unlink()

    def listed(*rig):
        rows = gt("salvage", "list", *rig, "--json").json
        return sorted(json.dumps(row | {"created_at": ""}) for row in rows)

    before = listed()
    close_databases()
    for file in town.town.state.glob("town.db*"):
        file.unlink()
    if damage is not None:
        town.town.database.write_bytes(damage)

    assert listed() == listed("Shop") == before and len(before) == 2
    assert "draft.txt" in gt("salvage", "show", json.loads(before[0])["id"]).out
    for name in ("ash", "elm"):
        assert (restored(town, name) / "draft.txt").read_text() == name
    assert (town.town.database.read_bytes() if town.town.database.exists() else None) == damage


def test_a_handoff_that_is_mailed_just_before_a_removal_is_pruned(town):
    sling_all(town, ash=IDLE, elm=IDLE)
    for name in ("ash", "elm"):
        gt("mail", "send", f"shop/{name}", "-s", "HANDOFF: carry on")
        gt("polecat", "nuke", name)
    sling_all(town, elm=IDLE)
    gt("mail", "send", "shop/elm", "-s", "Still to be read")
    expire_history(town.town, time.time() + 60)
    left = [mail.subject for mail in town.rows(Mail) if mail.recipient in ("shop/ash", "shop/elm")]
    assert left == ["Still to be read"]
