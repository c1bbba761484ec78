"""Whichever step a spawn, `gt done`, a cleanup, a nuke or a restart dies at, the town recovers."""

import itertools
import signal
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from deacon._recover import recover_tasks
from gastown._core.settings.load import load_settings
from gastown._core.store.tables.ledger import Event, Mail
from gastown._core.store.tables.polecats import LIVE, Polecat, Salvage, Task, WatchRecord, Wisp
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.system.files import is_locked
from gastown._core.system.processes import ProcessId, wait_for_end
from gastown._core.system.removal import remove_tree
from gastown._core.tmux.client import list_panes, server_process
from gastown._core.tmux.sessions import stop_server
from polecat._lifecycle import spawn
from polecat._salvage.records import salvage_store
from polecat._warm.entries import trim
from tests.support.cli import gt
from tests.support.isolation import processes_of
from tests.support.kill_steps import kill_at_every_step
from tests.support.repos import commit, git, write
from tests.support.town import IDLE
from tests.support.waiting import until
from tests.support.warm import WarmTown

pytestmark = pytest.mark.timeout(900)

AGENT = f'echo started >> "$HOME/starts-$GT_SPAWN_ID"; {IDLE}'
UNSAVED = {"README.md": b"edited\r\n", "new.bin": bytes(range(256)), ".env": b"KEY=1\n"}
ONCE = ("spawned", "done", "request_queued", "removing", "salvaged", "wisp_opened", "nuked")


@dataclass
class Work:
    polecat: Polecat
    sandbox: Path
    head: str = ""


@pytest.fixture
def town(town, monkeypatch):
    monkeypatch.setattr(spawn, "_START_GRACE", 0.01)  # These agents never fail to start.
    return town


def test_spawn(town):
    town.set(polecat__setup_command="echo ready > set-up.txt")
    texts = (f"Task {number}" for number in itertools.count())

    def prepare():
        stop_server(town.town)  # So that its start is among the steps.
        return next(texts)

    def check(text):
        recover(town)
        for task in town.rows(Task, Task.text == text):  # None, if it died before it took it on.
            polecat = the_one_at_work(town, task.id, launches=1)
            assert (sandbox_of(town, polecat) / "set-up.txt").exists()
            assert (sandbox_of(town, polecat) / "README.md").exists()
            (sandbox_of(town, polecat) / "set-up.txt").unlink()
            gt("task", "cancel", task.id)
            assert_nothing_twice(town, task.id)
        assert_nothing_orphaned(town)

    steps = kill_at_every_step(
        town.folder, prepare, lambda text: town.sling(AGENT, text=text), check
    )

    assert {"git reset #1", "tmux new-session #1"} <= set(steps), steps


@pytest.mark.parametrize("start", ["cold", "warm", "spare"])
def test_spawn_with_the_cache(town, start):
    warm, texts = WarmTown(town), (f"Task {number}" for number in itertools.count())
    gt("task", "cancel", town.sling(AGENT)["issue"])

    def prepare():
        trim(warm.cache, keep=0 if start == "cold" else 1)
        if start == "spare":
            warm.make_spare()
        return next(texts)

    def spawn_and_restock(text):
        town.sling(AGENT, text=text)
        if start == "spare":
            warm.make_spare()

    def check(text):
        recover(town)
        for task in town.rows(Task, Task.text == text):
            warm.assert_ready(sandbox_of(town, the_one_at_work(town, task.id, launches=1)))
            gt("task", "cancel", task.id)
        trim(warm.cache)
        assert list(warm.cache.iterdir()) == [entry.path for entry in warm.entries]
        assert all(entry.is_intact() for entry in warm.entries)
        assert_nothing_orphaned(town)

    steps = kill_at_every_step(town.folder, prepare, spawn_and_restock, check, within="_warm")

    assert {"cold": "sh #2", "warm": "cp #1", "spare": "nice cp #1"}[start] in steps, steps
    assert {folder.parent for folder in warm.installs} == {warm.cache}


def test_done(town):
    def done(work, expect=0):
        gt("done", cwd=work.sandbox, expect=expect)

    def check(work):
        recover(town)
        task_id = work.polecat.task_id
        if town.task(task_id).status == "running":  # The agent saw it fail, so it runs it again.
            the_one_at_work(town, task_id, launches=1)
            assert not town.rows(MergeRequest, MergeRequest.task_id == task_id)
            done(work)
            recover(town)
        [request] = town.rows(MergeRequest, MergeRequest.task_id == task_id)
        assert town.task(task_id).status == "submitted"
        assert request.commit == work.head == git(town.origin, "rev-parse", request.branch)
        assert git(town.town.repo("shop"), "rev-parse", f"gt/requests/{request.id}") == work.head
        assert subjects(town, task_id)["MERGE_READY"] == 1
        assert_nothing_twice(town, task_id)
        assert_nothing_orphaned(town)

    steps = kill_at_every_step(town.folder, lambda: committed(town), done, check)

    assert {"git update-ref #1", "commit #1"} <= set(steps), steps


def test_cleanup(town):
    def prepare():
        remove_tree(salvage_store(town.town, "shop"))  # So that making it is among the steps.
        work = dirty(town)
        gt("done", "--status", "DEFERRED", cwd=work.sandbox)
        return work

    def check(work):
        recover(town)
        assert_removed_and_restorable(town, work, "blocked")

    steps = kill_at_every_step(town.folder, prepare, lambda _: town.patrol(), check)

    assert {"commit #1", "rename #1", "delete the rest #2"} <= set(steps), steps


def test_nuke(town):
    def nuke(work):
        gt("polecat", "nuke", work.polecat.name, "--force")

    def prepare():
        work = dirty(town)
        git(work.sandbox, "worktree", "add", "-q", "-b", "side", "../beside")
        write(work.sandbox / "../beside", {"draft.txt": "mine"})
        return work

    def check(work):
        recover(town)
        if live(town):  # It died before it had touched anything, so the person asks again.
            the_one_at_work(town, work.polecat.task_id, launches=1)
            nuke(work)
        draft = ".salvaged-worktrees/beside/draft.txt"
        assert_removed_and_restorable(town, work, "cancelled", draft)

    steps = kill_at_every_step(town.folder, prepare, nuke, check)

    assert {"signal SIGTERM #1", "rename #1", "delete the rest #2"} <= set(steps), steps


def test_restart(town):
    town.set(witness__max_restarts=100, witness__zombie_threshold="2m")
    work = dirty(town)

    def prepare():
        before = town.polecat(work.polecat.name)
        agent = ProcessId(before.pid, before.pid_started)
        agent.signal(signal.SIGKILL)
        assert wait_for_end([agent], 60)
        town.patrol()
        town.age(61)
        return before

    def check(before):
        recover(town)
        after = the_one_at_work(town, before.task_id, launches=before.launches + 1)
        assert (after.id, after.restarts) == (before.id, before.restarts + 1)
        assert_all_there(work, work.sandbox)

    steps = kill_at_every_step(town.folder, prepare, lambda _: town.patrol(), check)

    assert {"tmux kill-session #1", "tmux new-session #1"} <= set(steps), steps


def committed(town):
    slung = town.sling(AGENT)
    work = Work(town.polecat(slung["name"]), Path(slung["clone_path"]))
    work.head = commit(work.sandbox, {"work.txt": slung["issue"], ".gitignore": ".env\n"})
    return work


def dirty(town):
    """An unpushed commit, a stash, a staged version, an edit, a new file and an ignored one."""
    work = committed(town)
    write(work.sandbox, {"work.txt": "stashed"})
    git(work.sandbox, "stash")
    write(work.sandbox, {"README.md": "staged"})
    git(work.sandbox, "add", "README.md")
    write(work.sandbox, UNSAVED)
    return work


def assert_removed_and_restorable(town, work, status, *more_files):
    assert town.task(work.polecat.task_id).status == status
    [salvage] = town.rows(Salvage, Salvage.spawn_id == work.polecat.id)
    restored = town.folder / "restored"
    gt("salvage", "restore", salvage.id, restored)
    assert_all_there(work, restored)
    assert all((restored / name).exists() for name in more_files)
    remove_tree(restored)
    assert_nothing_twice(town, work.polecat.task_id)
    assert_nothing_orphaned(town)


def assert_all_there(work, checkout):
    assert {name: (checkout / name).read_bytes() for name in UNSAVED} == UNSAVED
    assert git(checkout, "rev-parse", "HEAD") == work.head
    assert git(checkout, "show", ":README.md", "stash:work.txt") == "stagedstashed"


def recover(town):
    """What the Witness and the Deacon do, until they find nothing more to do."""
    settings = load_settings(town.town, "shop")
    for _ in range(10):
        verdicts = town.patrol().values()
        recover_tasks(town.town)
        spawn.dispatch(town.town, "shop", settings)
        if not any(polecat.phase != "running" or polecat.pending for polecat in live(town)) and all(
            verdict.state != "dead" for verdict in verdicts
        ):
            return
    raise AssertionError(f"the town does not settle: {verdicts}")


def live(town):
    return town.rows(Polecat, Polecat.phase.in_(LIVE))


def sandbox_of(town, polecat):
    return town.town.sandbox(polecat.rig, polecat.name)


def the_one_at_work(town, task_id, launches):
    """The task has one polecat, whose agent runs, and was started no more often than planned."""
    [polecat] = live(town)
    assert (polecat.task_id, polecat.launches) == (task_id, launches)
    assert town.task(task_id).status == "running"
    assert [(pane.pid, pane.dead) for pane in list_panes(town.town)] == [(polecat.pid, False)]
    starts = town.home / f"starts-{polecat.id}"
    until(lambda: starts.exists() and len(starts.read_text().split()) >= launches)
    assert len(starts.read_text().split()) == launches
    return polecat


def subjects(town, task_id):
    mails = town.rows(Mail, Mail.body.contains(task_id))
    return Counter(mail.subject.split()[0] for mail in mails)


def assert_nothing_twice(town, task_id):
    events = town.rows(Event, Event.task_id == task_id, Event.kind.in_(ONCE))
    assert set(Counter((event.spawn_id, event.kind) for event in events).values()) == {1}
    mails = town.rows(Mail, Mail.body.contains(task_id))
    assert set(Counter((mail.subject, mail.body) for mail in mails).values()) <= {1}


def assert_nothing_orphaned(town):
    repo, root = town.town.repo("shop"), town.town.root
    assert not live(town) and not town.rows(WatchRecord)
    assert not town.rows(Task, Task.status.in_(["running", "queued"]))
    assert not town.rows(Wisp, Wisp.closed_at.is_(None))
    assert not [alert.key for alert in town.alerts() if not alert.key.startswith("task:")]
    assert not list_panes(town.town)
    server = server_process(town.town)
    until(lambda: {process.pid for process in processes_of(town.home)} <= {server and server.pid})
    assert not [
        *root.glob("shop/polecats/*"),
        *root.glob("shop/repos/*"),
        *repo.glob("worktrees/*"),
    ]
    assert not git(repo, "for-each-ref", "refs/heads/polecat/", "refs/stash")
    assert not [path for path in repo.rglob("*.lock") if path.name != "gt.lock"]
    locks = [repo / "gt.lock", *root.glob(".gt/locks/*"), *root.glob(".gt/spawns/*/lock")]
    assert not [path for path in locks if is_locked(path)]
