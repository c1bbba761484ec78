"""Which commits count as colliding, and how that is shown."""

import pytest

from gastown._core.system.removal import remove_tree
from tests.support.cli import gt
from tests.support.repos import commit, git, make_checkout
from witness._collisions import find

pytestmark = pytest.mark.slow

LINES = "".join(f"line {number}\n" for number in range(20))


def edit(number, text):
    return {"long.txt": LINES.replace(f"line {number}\n", f"{text}\n")}


def test_status_shows_only_changes_that_do_not_merge_and_only_while_they_last(scene):
    scene.land({"long.txt": LINES})
    scene.polecat("ash", edit(1, "ash") | {"same.txt": "1"})
    elm = scene.polecat("elm", edit(1, "elm") | {"same.txt": "1"})
    scene.polecat("fir", edit(18, "fir"))
    scene.cycle()
    assert scene.shown() == {"ash elm": ["long.txt"]}
    assert "ash conflicts with elm in long.txt" in gt("status").out

    commit(elm, edit(9, "elm"))
    scene.land(edit(18, "theirs"))
    scene.cycle()
    assert scene.shown() == {"fir": ["long.txt"]}
    assert "fir conflicts with main in long.txt" in gt("status").out

    gt("polecat", "nuke", "fir", "--force")
    assert scene.shown() == {}


@pytest.mark.parametrize("looked_before", [False, True])
def test_conflicts_between_different_names_are_found(scene, looked_before):
    scene.land({"old/long.txt": LINES})
    scene.polecat("ash", {"old/added.txt": "ash"})
    scene.polecat("elm", {"notes": "elm"})
    scene.polecat("fir", {"docs/page.txt": "fir"})
    if looked_before:
        scene.cycle()
    git(scene.seed, "mv", "old", "new")
    scene.land({"notes/page.txt": "theirs", "docs": "theirs"})
    scene.cycle()
    assert list(scene.shown()) == ["ash", "elm", "fir"]


def test_what_a_polecat_merged_from_the_target_is_not_its_change(scene):
    ash = scene.polecat("ash", {"ash.txt": "ash"})
    scene.polecat("elm", {"README.md": "elm"})
    scene.land({"README.md": "theirs"})
    git(ash, "merge", "--no-edit", "origin/main")
    scene.cycle()
    assert list(scene.shown()) == ["elm"]
    scene.land({"README.md": "again", "ash.txt": "theirs"})
    scene.cycle()
    assert scene.shown() == {"ash": ["ash.txt"], "elm": ["README.md"]}


def test_a_look_writes_to_no_repository(scene):
    scene.polecat("ash", {"README.md": "ash"})
    scene.polecat("elm", {"README.md": "elm"})
    scene.land({"README.md": "theirs"})

    def files():
        paths = (scene.town.town.root / "shop").rglob("*")
        return {path: path.stat().st_mtime_ns for path in paths}

    before = files()
    scene.cycle()
    assert files() == before and list(scene.shown()) == ["ash", "elm", "ash elm"]


def test_polecats_with_different_targets_do_not_collide(scene):
    git(scene.town.origin, "branch", "release", "main")
    scene.polecat("ash", {"README.md": "ash"})
    scene.polecat("elm", {"README.md": "elm"}, "--target", "release")
    scene.land({"README.md": "theirs"})
    scene.cycle()
    assert scene.shown() == {"ash": ["README.md"]}


def test_a_file_with_a_merge_driver_is_left_out_and_odd_names_are_not(scene):
    odd = "a b\n\x1b[31m\udcff.txt"
    scene.land({".gitattributes": "NEWS merge=union\n", "NEWS": ""})
    scene.polecat("ash", {"NEWS": "ash\n", odd: "ash"})
    scene.land({"NEWS": "theirs\n", odd: "theirs"})
    scene.cycle()
    (name,) = scene.shown()["ash"]
    assert name.startswith("a b\n") and "\x1b" not in gt("status").out


def test_a_damaged_repository_hides_no_other(scene):
    scene.polecat("ash", {"README.md": "ash"})
    scene.polecat("elm", {"README.md": "elm"})
    objects = scene.town.town.polecat_repo("shop", "ash") / "objects"
    away = objects.rename(objects.with_name("away"))
    scene.land({"README.md": "theirs"})
    scene.cycle()
    assert list(scene.shown()) == ["elm"]

    remove_tree(objects)
    away.rename(objects)
    scene.land({"other.txt": "theirs"})
    scene.cycle()
    assert "ash" in scene.shown()


def test_a_commit_in_the_persons_own_checkout_is_noticed(scene, tmp):
    checkout = make_checkout(tmp / "mine")
    gt("rig", "add", "mine", checkout)
    scene.rig = "mine"
    scene.restart()
    sandbox = scene.polecat("ash", {"README.md": "ash"})
    scene.cycle()
    tip = commit(checkout, {"README.md": "theirs"})
    scene.cycle(10, scheduled=False)
    assert scene.shown() == {"ash": ["README.md"]}
    assert git(sandbox, "rev-parse", "origin/main") == tip


def test_branches_beyond_one_looks_share_are_tried_in_the_next(scene, monkeypatch):
    monkeypatch.setattr(find, "MOST_BRANCHES", 1)
    for name in ("ash", "elm"):
        scene.polecat(name, {f"{name}.txt": name})
    scene.land({"ash.txt": "theirs", "elm.txt": "theirs"})
    scene.cycle()
    assert len(scene.shown()) == 1
    scene.cycle(10, scheduled=False)
    assert list(scene.shown()) == ["ash", "elm"]
