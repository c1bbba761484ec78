"""Ways in which a copy could differ from a set-up that was run in full."""

import pytest

from polecat._warm import set_up
from polecat._warm.recipes.named import Named
from polecat._warm.recipes.recipe import Kept
from tests.support.cli import gt
from tests.support.repos import git, make_checkout, write
from tests.support.town import IDLE
from tests.support.warm import INSTALL

pytestmark = pytest.mark.slow


def slung(*flags, expect=0):
    return gt("sling", "Work", "--no-boot", "--agent", IDLE, *flags, expect=expect)


def test_what_is_built_in_a_copied_folder_or_a_submodule_is_kept(warm):
    town, seed = warm.town, warm.town.origin.with_suffix(".seed")
    library = make_checkout(town.folder / "library", {".gitignore": "*.o\n"})
    git(seed, "submodule", "add", "-q", library, "library")
    warm.push({"install.sh": f"{INSTALL}touch library/built.o local/built"})
    write(town.folder, {"local/settings": "Mine"})
    town.set(polecat__copy_files=str(town.folder / "local"), polecat__setup_inputs="library, *")

    for sandbox in (warm.sling(), warm.sling()):
        assert (sandbox / "library/built.o").exists() and (sandbox / "local/built").exists()
    assert [folder.parent for folder in warm.installs] == [warm.cache]


def test_a_command_that_edits_a_copied_file_runs_in_full(warm):
    warm.push({"install.sh": f"{INSTALL}echo ADDED=1 >> .env"})
    write(warm.town.folder, {".env": "MINE=1\n"})
    warm.town.set(polecat__copy_files=str(warm.town.folder / ".env"))
    assert "it changes .env" in slung("--name", "ada").err
    assert (warm.town.town.sandbox("shop", "ada") / ".env").read_text() == "MINE=1\nADDED=1\n"


def test_an_input_that_can_no_longer_be_run_fails_as_it_would_afresh(warm):
    script = warm.town.origin.with_suffix(".seed") / "install.sh"
    warm.town.set(polecat__setup_command="./install.sh", polecat__setup_inputs="*.sh, *.lock")
    script.chmod(0o755)
    warm.push({"README.md": "It runs"})
    warm.assert_ready(warm.sling())
    script.chmod(0o644)
    warm.push({"README.md": "It does not"})
    assert "exited 126" in slung(expect=1).err


def test_what_a_failed_own_part_has_built_does_not_help_the_whole_command(warm, monkeypatch):
    build = "[ -e built ] || { touch built; exit 3; }"

    class WithOwnPart(Named):
        def fill(self, worktree, run):
            run("sh -e install.sh")
            return Kept(["deps"], build)

    monkeypatch.setattr(set_up, "steps_of", lambda *_: [WithOwnPart(build, ["*.lock"])])
    assert "exited 3" in slung(expect=1).err


def test_gc_just_after_the_copy_costs_no_second_install(warm, monkeypatch):
    monkeypatch.setattr(set_up, "relocate", lambda *_: warm.entries[0].delete())
    assert "cannot come from the cache" not in slung().err
    assert len(warm.installs) == 1
