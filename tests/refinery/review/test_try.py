"""`gt mq try`, and what becomes of its worktrees."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from deacon._moved.town import mend_move
from deacon._retention import clear_tries
from gastown._core.rigs.slots import free_slot
from gastown._core.store.session import close_databases, reading
from gastown._core.town import Town
from refinery._queue.queue import Queue
from tests.support.cli import INSTALLED, gt
from tests.support.repos import commit, git, write
from tests.support.town import SLEEPER
from tests.support.warm import WarmTown

pytestmark = pytest.mark.slow


def tried(mr):
    return Path(gt("mq", "try", mr).out.removesuffix("\n"))


def edited():
    return {each["request"]: each["edited"] for each in gt("mq", "tries", "--json").json}


def test_it_prints_only_the_path_of_a_worktree_that_is_set_up_once(line, tmp):
    mr = line.request({"a": "changed"})
    line.set(
        polecat__setup_command=f"echo noise; echo $GT_SLOT | tee -a {tmp}/up > made;"
        f" {INSTALLED} mq approve {mr}; sleep 1000 &",
        polecat__teardown_command=f"echo $GT_SLOT >> {tmp}/down",
    )

    script = f'cd "$({INSTALLED} mq try {mr})" && cat a made && git rev-parse HEAD'
    done = subprocess.run(script, shell=True, capture_output=True, text=True, timeout=200)

    slot = (tmp / "up").read_text()
    assert done.stdout == f"changed{slot}{line[mr].commit}\n" and "noise" in done.stderr
    assert not line[mr].approved
    with reading(line.town) as db:
        assert int(slot) not in (0, free_slot(db))
    path = tried(line[mr].task_id)
    assert (tmp / "up").read_text() == slot and edited() == {mr: False}
    assert gt("polecat", "gc", "--json").json["tries"] == []
    gt("mq", "reject", mr)
    assert gt("polecat", "gc", "--json").json["tries"] == [mr]
    assert (tmp / "down").read_text() == slot and os.listdir(path.parent) == []


def test_after_a_merge_only_a_worktree_with_nothing_of_the_persons_goes(line):
    line.start_from({".gitignore": ".env\nnotes/\n__pycache__/\n"})
    line.set(
        refinery__strategy="squash",
        polecat__setup_command="mkdir notes; echo 1 | tee .env notes/a > lock",
    )
    doings = {
        "ran": lambda path: write(path, {"__pycache__/a.pyc": "", "notes/__pycache__/b": ""}),
        "edited": lambda path: write(path, {"README.md": "mine"}),
        "deleted": lambda path: (path / "README.md").unlink(),
        "ignored": lambda path: write(path, {"notes/a": "2\n"}),
        "set-up's": lambda path: write(path, {"lock": "2\n"}),
        "committed": lambda path: commit(path, {"mine": ""}),
        "stashed": lambda path: (write(path, {"README.md": "mine"}), git(path, "stash")),
        "in-it": lambda path: processes.append(subprocess.Popen(SLEEPER, cwd=path)),
    }
    paths, processes = {}, []
    for number, (name, do) in enumerate(doings.items()):
        paths[name] = tried(line.request({f"file-{number}": "x"}))
        do(paths[name])
    line.advance()
    assert len(line.files) > len(doings)

    clear_tries(Town(line.town.root))

    assert [name for name, path in paths.items() if not path.exists()] == ["ran"]
    processes[0].kill()
    processes[0].wait()
    assert gt("polecat", "gc", "--json").json["tries"] == [paths["in-it"].name]
    git(paths["committed"], "fsck", "--connectivity-only")


def test_edits_are_salvaged_when_the_worktree_or_its_rig_is_removed_by_force(line, tmp):
    first, second = line.request({"a": ""}), line.request({"b": ""})
    for mr in (first, second):
        write(tried(mr), {"mine": mr})
    assert "edits of yours" in gt("mq", "try", first).err

    assert "--force" in gt("mq", "try", first, "--remove", expect=1).err
    removed = gt("mq", "try", first, "--remove", "--force", "--json").json
    gt("salvage", "restore", removed["salvage"], tmp / "back")
    assert (tmp / "back/mine").read_text() == first and edited() == {second: True}

    assert "1 `gt mq try` worktree" in gt("rig", "remove", "shop", expect=1).err
    gt("rig", "remove", "shop", "--force")
    assert {f.read_text() for f in line.town.root.glob(".exports/*/*/mine")} == {first, second}


def test_a_set_up_that_fails_or_is_killed_leaves_nothing_that_passes_for_ready(line, tmp):
    mr = line.request({"a": ""})
    line.set(polecat__setup_command="echo no compiler; false")
    failed = gt("mq", "try", mr, expect=1)
    assert failed.out == "" and "no compiler" in failed.err and edited() == {}

    line.set(polecat__setup_command=f"touch half; kill -9 $(cat {tmp}/pid)")
    script = f"echo $$ > {tmp}/pid; exec {INSTALLED} mq try {mr}"
    assert subprocess.run(script, shell=True, capture_output=True, timeout=200).returncode == -9
    line.set(polecat__setup_command="touch whole")
    assert {"whole", "half"} & set(os.listdir(tried(mr))) == {"whole"}


def test_a_folder_that_was_deleted_is_made_again_unless_it_had_commits(line):
    mr = line.request({"a": ""})
    shutil.rmtree(tried(mr))
    commit(path := tried(mr), {"mine": ""})
    shutil.rmtree(path)
    assert "--remove --force" in gt("mq", "try", mr, expect=1).err
    assert gt("mq", "try", mr, "--remove", "--force", "--json").json["salvage"]


def test_it_warns_of_a_shell_that_leads_into_the_checkout(line):
    mr = line.request({"a": ""})
    ran = gt("mq", "try", mr, env={"PYTHONPATH": str(line.seed)})
    assert "PYTHONPATH" in ran.err and f"gt mq try {mr} --shell" in ran.err


def test_edits_outlive_a_move_of_the_town_and_land_as_the_manual_says(line, tmp, monkeypatch):
    mr = line.request({"a": ""})
    write(tried(mr), {"mine": ""})
    close_databases()
    monkeypatch.setenv("GT_TOWN_ROOT", str(moved := line.town.root.rename(tmp / "moved")))
    mend_move(town := Town(moved))

    path = tried(mr)
    commit(path, {"mine": "more"})
    git(path, "push", "-q", "origin", "HEAD:my-fix")
    gt("mq", "submit", "my-fix", cwd=path)
    gt("mq", "reject", mr)
    Queue(town, "shop").advance()

    assert path.is_relative_to(moved) and line.files == {"a", "mine"}


def test_its_set_up_comes_from_the_cache_and_is_no_edit(line):
    warm = WarmTown(line.t)
    line.start_from({"other": ""})
    first, second = (tried(line.request({name: ""})) for name in "ab")
    gt("polecat", "gc")

    warm.assert_ready(first)
    warm.assert_ready(second)
    assert len(warm.installs) == 1 and edited() == {first.name: False, second.name: False}
