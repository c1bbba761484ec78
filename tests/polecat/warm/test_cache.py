"""The cache of set-ups, through `gt sling`. tests/projects has the real package managers."""

import os
import shutil
import signal
import subprocess

import pytest

from polecat._warm import entries, spent, trees
from polecat._warm.spares import has_spare, make_spares
from tests.support.cli import INSTALLED, gt
from tests.support.repos import git, write
from tests.support.town import COMMIT, IDLE
from tests.support.waiting import until
from tests.support.warm import INSTALL

slow = pytest.mark.slow


def sling_aside(name):
    argv = [INSTALLED, "sling", "Work", "--name", name, "--no-boot", "--agent", IDLE]
    return subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def said(*flags):
    return gt("sling", "Work", "--no-boot", "--agent", IDLE, *flags).err


def test_it_installs_once_and_each_sandbox_gets_a_copy_of_its_own(warm):
    first = warm.sling()
    (first / "deps/library").write_text("edited in place")
    (first / "deps/extra").touch()
    spare = (warm.make_spare() / "deps/library").stat().st_ino
    second, third = warm.sling(), warm.sling()

    assert [folder.parent for folder in warm.installs] == [warm.cache]
    assert (second / "deps/library").stat().st_ino == spare
    for sandbox in (second, third):
        warm.assert_ready(sandbox)
        assert not (sandbox / "deps/extra").exists()


def test_only_a_cold_set_up_shows_its_output(warm):
    assert "Installing one" in said()
    assert "Installing" not in said()


@slow
def test_an_input_that_changes_is_installed_anew_and_the_cache_stays_small(warm):
    for version in ("one", "two", "three", "four"):
        warm.push({"deps.lock": version, "README.md": version})
        warm.assert_ready(warm.sling(), version)
        warm.make_spare()
    warm.push({"deps.lock": "two", "README.md": "Not an input"})
    warm.assert_ready(warm.sling(), "two")
    warm.make_spare()

    assert len(warm.installs) == 4
    assert list(map(has_spare, warm.entries)) == [True, False, False]
    assert len(list(warm.cache.iterdir())) <= 4  # The last fill's lock may be left.


@slow
def test_so_is_a_change_of_the_tools_settings_or_of_the_week(warm, monkeypatch):
    warm.sling()
    monkeypatch.setenv("PIP_INDEX_URL", "http://localhost/other")
    warm.sling()
    for entry in warm.entries:
        entry.manifest.expires_at -= entries.LIFETIME
        entry.manifest.save(entry.path)
    warm.sling()
    assert (len(warm.installs), len(list(warm.cache.glob("entry-*")))) == (3, 1)


@slow
def test_work_with_other_inputs_than_the_targets_installs_its_own_and_fills_nothing(warm):
    warm.push({"deps.lock": "two"}, "other")
    assert "inputs differ from those of main" in said("--base", "other", "--name", "ada")
    sandbox = warm.town.town.sandbox("shop", "ada")
    warm.assert_ready(sandbox, "two")
    assert (warm.installs, warm.entries) == ([sandbox], [])


@slow
def test_the_cache_is_filled_by_the_targets_files_and_not_by_those_that_ask(warm):
    warm.push({"install.sh": f"{INSTALL}touch deps/planted"}, "other")
    assert not (warm.sling("--base", "other") / "deps/planted").exists()


@slow
def test_a_request_that_changes_the_lock_is_tested_with_its_own_dependencies(warm):
    town = warm.town
    town.set(refinery__test_command="cat deps/library >> ~/tested", refinery__verify="skip")
    for change in ("printf two > deps.lock", "echo bad > deps/library"):
        task = town.sling(f"sleep 0.6; {change}; {COMMIT}; gt done; {IDLE}", boot=True)["issue"]
        until(lambda task=task: town.task(task).status == "merged", 120)
    assert (town.home / "tested").read_text() == "twotwo"
    assert [folder.parent.name for folder in warm.installs] == [".warm", "refinery", ".warm"]
    until(lambda: has_spare(warm.entries[0]))


def lose_contents(files):
    status = (files / "deps/library").stat()
    (files / "deps/library").write_bytes(b"\0\0\0")
    os.utime(files / "deps/library", ns=(status.st_atime_ns, status.st_mtime_ns))


@slow
@pytest.mark.parametrize(
    "damage",
    [
        lose_contents,
        lambda files: (files / "deps/link").unlink(),
        lambda files: (files / "deps/planted").touch(),
        lambda files: files.rename(files.with_name("lost")),
        lambda files: (files.parent / "manifest.json").write_text('{"kind'),
    ],
)
def test_a_damaged_entry_is_made_again(warm, damage):
    warm.sling()
    damage(warm.entries[0].files)
    sandbox = warm.sling()
    warm.assert_ready(sandbox)
    assert not (sandbox / "deps/planted").exists()
    assert [folder.parent for folder in warm.installs] == [warm.cache] * 2


@slow
def test_a_damaged_spare_is_passed_over_and_a_boot_costs_no_install(warm, monkeypatch):
    warm.sling()
    lose_contents(warm.make_spare())
    warm.assert_ready(warm.sling())
    warm.make_spare()
    monkeypatch.setattr(trees, "boot_id", lambda: "another")
    warm.assert_ready(warm.sling())
    assert len(warm.installs) == 1


def test_no_spare_takes_the_last_of_the_disk(warm):
    warm.sling()
    make_spares(warm.cache, 1 << 60)
    assert not has_spare(warm.entries[0])


@slow
def test_tasks_that_start_together_share_one_install(warm):
    hold = warm.town.home / "hold"
    hold.touch()
    names = [f"p{number}" for number in range(8)]
    slings = list(map(sling_aside, names))
    for sling in slings:  # Each says so while the install still runs.
        assert any(line.startswith(("Waiting for the dep", "Installing")) for line in sling.stderr)
    hold.unlink()
    for sling, name in zip(slings, names, strict=True):
        sling.communicate(timeout=120)
        warm.assert_ready(warm.town.town.sandbox("shop", name))
    assert len(warm.installs) == 1


@pytest.fixture
def filler_and_waiter(warm):
    (warm.town.home / "hold").touch()
    with sling_aside("filler") as filler:
        until((warm.town.home / "held").exists)
        with sling_aside("waiter") as waiter:
            next(line for line in waiter.stderr if line.startswith("Waiting for the dependencies"))
            yield filler, waiter
            waiter.kill()
        filler.kill()


@slow
def test_a_task_that_waits_for_the_install_can_be_nuked(warm, filler_and_waiter):
    filler, waiter = filler_and_waiter
    gt("polecat", "nuke", "waiter")
    assert (waiter.wait(60) != 0, filler.poll()) == (True, None)


@slow
@pytest.mark.parametrize("end", ["nuke", signal.SIGKILL, signal.SIGSTOP])
def test_nobody_waits_for_an_install_that_will_not_end(warm, filler_and_waiter, end):
    filler, waiter = filler_and_waiter
    gt("polecat", "nuke", "filler") if end == "nuke" else filler.send_signal(end)
    until(lambda: len(warm.installs) == 2)
    (warm.town.home / "hold").unlink()
    assert waiter.wait(60) == 0
    warm.assert_ready(warm.town.town.sandbox("shop", "waiter"))
    assert not any(entry.manifest.unfit for entry in warm.entries)


@slow
@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("echo built >> README.md", "it changes README.md, which git tracks"),
        ("ln -s ../../store deps/store", "its link deps/store leads out of the worktree"),
        ('[ -n "${PWD##*/.warm/*}" ]', "it failed on main"),
    ],
)
def test_what_cannot_be_cached_is_tried_once_and_then_runs_in_each_sandbox(warm, line, why):
    warm.push({"install.sh": INSTALL + line})
    assert why in said() and why in said()
    assert [folder.parent.name for folder in warm.installs] == [".warm", "polecats", "polecats"]
    assert why in " ".join(gt("doctor", expect=None).out.split())


def test_a_set_up_that_fails_is_reported_with_its_output(warm):
    warm.push({"install.sh": "echo No such package; exit 3"})
    failed = gt("sling", "Work", "--no-boot", "--agent", IDLE, expect=1)
    assert "`sh -e install.sh` exited 3\nNo such package" in failed.err


def test_a_persons_own_command_runs_each_time_with_its_slot(warm):
    warm.town.set(polecat__setup_inputs="", polecat__setup_command="echo $GT_SLOT > slot")
    assert len({(warm.sling() / "slot").read_text() for _ in range(2)}) == 2
    assert not warm.cache.exists()


def test_an_input_that_is_not_there_is_named(warm):
    warm.town.set(polecat__setup_inputs="deps.lock, dpes.txt")
    assert "nothing matches 'dpes.txt'" in said()
    assert not warm.entries


@pytest.mark.parametrize("pattern", ["../x", "/etc/hosts", "~/x", "a**b", "."])
def test_an_input_outside_the_project_is_refused(town, pattern):
    assert pattern in gt("config", "set", "polecat.setup_inputs", pattern, expect=1).err


@slow
def test_doctor_shows_the_cache_and_gc_clears_it(warm):
    sandbox, commit = warm.sling(), git(warm.town.origin, "rev-parse", "main")
    warm.make_spare()
    assert f"shop: set-up as of {commit[:9]} (0 MB and a spare)" in gt("doctor", expect=None).out
    assert gt("polecat", "gc", "--dry-run", "--json").json["set_ups"] == ["shop/set-up"]
    assert "Removed set-ups: shop/set-up" in gt("polecat", "gc").out
    assert not list(warm.cache.iterdir())
    warm.assert_ready(sandbox)


@slow
def test_no_wait_returns_before_the_set_up_and_the_witness_starts_the_task(warm):
    town = warm.town
    (town.home / "hold").touch()
    slung = town.sling(IDLE, "--no-wait", "--name", "ada", boot=True)
    assert (slung["status"], slung["name"]) == ("queued", None)
    until((town.home / "held").exists)
    (town.home / "hold").unlink()
    until(lambda: town.polecat("ada").phase == "running")
    warm.assert_ready(town.town.sandbox("shop", "ada"))


@slow
def test_packages_are_deleted_after_their_sandbox_unless_the_disk_is_short(warm, monkeypatch):
    def stays_with(spare):
        monkeypatch.setattr(spent, "_AMPLE_DISK", shutil.disk_usage(warm.cache).free - spare)
        write(sandbox := warm.town.folder / "sandbox", {"node_modules/a/b": "Installed"})
        spent.put_off_packages(sandbox, warm.cache)
        return (sandbox / "node_modules").exists()

    warm.sling()
    assert stays_with(spare=-(1 << 30)) and not spent.spent_in(warm.cache)
    assert not stays_with(spare=1 << 30) and spent.spent_in(warm.cache)
    gt("up")
    until(lambda: not spent.spent_in(warm.cache) and not [*warm.cache.glob("scratch-*")], 60)


def test_packages_go_with_their_sandbox_and_with_an_idle_gate_but_not_through_a_link(town):
    write(town.folder, {"shared/library": "Another project's"})
    install = f"mkdir -p node_modules/a; ln -s {town.folder}/shared .venv; touch node_modules/a/b"
    town.set(polecat__setup_command=install, refinery__test_command="true")
    task = town.sling(f"sleep 0.6; {COMMIT}; gt done; {IDLE}", boot=True)["issue"]
    until(lambda: town.task(task).status == "merged", 120)
    until(lambda: not [*town.town.root.glob("shop/polecats/*"), *town.town.root.glob("*/*/rig")])
    assert (town.folder / "shared/library").exists()
