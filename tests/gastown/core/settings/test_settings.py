import pytest

from gastown._core.console.durations import format_duration, parse_duration
from gastown._core.errors import GtError
from gastown._core.settings.load import last_good_settings, load_settings
from tests.support.cli import gt

CLEAN = '# mine\n[witness]\nstall_threshold = "20m"\n\n[polecat]\nagent = "café run"\n'


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0", 0),
        ("250ms", 0.25),
        ("30s", 30),
        ("1h30m", 5400),
        ("7d", 604800),
        (" 5 Min ", 300),
        ("1.5h", 5400),
    ],
)
def test_durations_read_and_read_back(text, seconds):
    assert parse_duration(text) == seconds
    assert parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("witness.stall_threshold", "15", "ambiguous"),
        ("witness.stall_threshold", "soon", "not a duration"),
        ("witness.stall_threshold", "-5m", "not a duration"),
        ("witness.patrol_interval", "0s", "above zero"),
        ("witness.stall_treshold", "5m", "witness.stall_threshold"),
        ("max_nudges", "5", "witness.max_nudges"),
        ("polecat.max_running", "0", "greater than or equal to 1"),
        ("polecat.memory_ceiling", "lots", "not a size"),
        ("refinery.mode", "yolo", "'review'"),
        ("agents.mine.comand", "x", "agents.mine.command"),
    ],
)
def test_a_bad_setting_is_named_and_changes_nothing(town, key, value, cause):
    before = town.town.settings_file.read_text()
    refused = gt("config", "set", key, value, expect=1)
    assert cause in refused.err and len(refused.err.splitlines()) == 2
    assert town.town.settings_file.read_text() == before


def test_a_rig_overrides_the_town_and_each_value_names_its_source(town):
    gt("config", "set", "witness.max_nudges", "3")
    gt("config", "set", "witness.nudge_timeout", "90 s")
    gt("config", "set", "witness.max_nudges", "4", "--rig", "shop")

    listed = gt("config", "list", "--rig", "shop", "--json").json
    found = {row["key"]: (row["value"], row["source"]) for row in listed}

    assert found["witness.max_nudges"] == (4, "rig")
    assert found["witness.nudge_timeout"] == ("1m30s", "town")
    assert found["witness.stall_threshold"] == ("15m", "default")
    assert gt("config", "get", "witness.max_nudges").out == "3\n"
    gt("config", "unset", "witness.max_nudges", "--rig", "shop")
    assert load_settings(town.town, "shop").witness.max_nudges == 3


def test_setting_keeps_comments_and_any_text(town):
    town.town.settings_file.write_text(CLEAN + "\n[agents]\nold.command = 'x'\n")
    command = "[ -x \"$A\" ] && echo '#{a}' \\ $(b)\nnext"
    gt("config", "set", "agents.mine.command", command)
    gt("config", "set", "polecat.copy_files", '[".env", "a,b"]')

    settings = load_settings(town.town)
    assert settings.agents["mine"].command == command
    assert settings.agents["old"].command == "x"
    assert settings.polecat.copy_files == (".env", "a,b")
    assert town.town.settings_file.read_text().startswith("# mine\n")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", " \u00a0\n\t").replace('"20m"', '" 20m "').encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(town, saved):
    town.town.settings_file.write_bytes(saved)
    settings = load_settings(town.town)
    assert (settings.witness.stall_threshold, settings.polecat.agent) == (1200, "café run")


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.replace('"20m"', "20m").encode(), "line 3"),
        (CLEAN.replace('"20m"', "20").encode(), "line 3.*ambiguous"),
        (CLEAN.replace("agent", "agnet").encode(), "line 6.*polecat.agnet"),
        (CLEAN.encode("cp1252"), "line 6 is not valid UTF-8"),
        (b"#" * (5 << 20), "limit of 4 MB"),
    ],
    ids=["unquoted", "bare number", "unknown key", "legacy encoding", "too large"],
)
def test_a_broken_file_names_its_line_and_the_last_good_settings_stay(town, saved, message):
    town.set(witness__max_nudges=7)
    town.town.settings_file.write_bytes(saved)
    with pytest.raises(GtError, match=message):
        load_settings(town.town)
    settings, problem = last_good_settings(town.town)
    assert problem and settings.witness.max_nudges == 7


def test_a_polecat_cannot_change_the_settings(town):
    gt("config", "set", "refinery.test_command", "true", env={"GT_SPAWN_ID": "1"}, expect=1)
    assert load_settings(town.town).refinery.test_command == ""
