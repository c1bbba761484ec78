"""From a plain `gt sling` with no settings, a good change lands and a breaking one goes back."""

import os

import pytest

from gastown._core.rigs.detect_commands import detect_commands
from tests.projects.developer import Developer, shell
from tests.projects.projects import PROJECTS
from tests.projects.sources import developers_machine
from tests.support.repos import git


@pytest.mark.timeout(1500)
@pytest.mark.parametrize("project", PROJECTS.values(), ids=list(PROJECTS))
@pytest.mark.parametrize("cache", ["warm", "cold"])
def test_a_good_change_lands_and_a_breaking_one_goes_back(tmp, project, cache):
    os.environ.update(developers_machine(tmp))
    person = Developer(tmp, project)
    checkout = person.checkout
    settings = (checkout / ".git/config").read_text()
    set_up = detect_commands(checkout).setup
    if cache == "cold":  # It is then the person's own command, which always runs in full.
        person.gt("install")
        person.gt("config", "set", "polecat.setup_command", f"{set_up or ':'} && true")

    assert person.hand_out("good", project.good)["status"] == "merged"
    assert person.noted("good.passed") and person.noted("good.refused") == project.has_hook
    landed = git(checkout, "rev-parse", "main")
    assert "A good change" in git(checkout, "log", "--format=%s", landed)

    broken = person.hand_out("breaking", project.breaking)
    assert (broken["status"], broken["failure"]) == ("failed", "tests")
    assert git(checkout, "rev-parse", "main") == landed

    assert ("cache" in person.checks(" as of ")) == (cache == "warm" and bool(set_up))

    assert git(checkout, "status", "--porcelain") == ""
    assert (checkout / ".git/config").read_text() == settings
    git(tmp, "clone", "-q", f"file://{checkout}", "fresh")
    for folder, first in ((tmp / "fresh", project.install), (checkout, "")):
        shell(folder, f"{first}\n{project.activate}\n{project.test}")
