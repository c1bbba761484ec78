import os

import pytest

from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from polecat._agents.registry import KNOWN
from polecat._agents.versions import RELEASES, check_version, check_version_once
from tests.support.cli import gt


def install(tmp, version, flags=""):
    program = tmp / "tools" / "codex"
    answer = f'case $1 in --version) echo "codex-cli {version}";; *) echo "{flags}";; esac'
    program.write_text(f"#!/bin/sh\necho $1 >> ~/asked\n{answer}\n")
    program.chmod(0o755)


def test_every_known_cli_has_a_release():
    assert RELEASES.keys() == KNOWN.keys()


def test_sling_and_doctor_name_a_version_that_cannot_be_started(town, tmp):
    install(tmp, "0.153.0", "--model --add-dir")
    town.set(polecat__agent="codex")
    refusal = "codex 0.153.0 is too old, and has no --no-daemon"
    assert refusal in " ".join(gt("sling", "Do it", expect=1).err.split())
    assert refusal in " ".join(gt("doctor", expect=1).out.split())
    assert gt("task", "list", "--json").json == []


@pytest.mark.parametrize(
    ("version", "is_older"), [("0.170.0", True), ("0.1000.0", False), ("from source", False)]
)
def test_any_other_version_passes(tmp, version, is_older):
    install(tmp, version, "--model --no-daemon --add-dir <DIR>")
    assert check_version("codex", Settings(), os.environ).is_older == is_older


def test_a_program_is_asked_again_only_when_it_has_changed(tmp):
    install(tmp, "0.177.3")
    for _ in range(2):
        check_version_once("codex", Settings(), os.environ, tmp)
    assert (tmp / "home" / "asked").read_text() == "--version\n"
    install(tmp, "0.99.0", "--model --help")
    for _ in range(2):
        with pytest.raises(GtError, match="too old"):
            check_version_once("codex", Settings(), os.environ, tmp)


def test_a_wrapper_with_a_version_and_help_of_its_own_passes(tmp):
    install(tmp, "0.1.0", "usage: codex-in-a-box [--image NAME] ARGS")
    assert not check_version("codex", Settings(), os.environ).is_older
