"""Which names and settings make a protocol agent, and its runs with no terminal."""

import os

import pytest

from gastown._core.errors import NotFound
from polecat._agents.headless import ask_isolated, run_worker
from polecat._agents.outages import Kind, ModelFailed, outage_of
from polecat._agents.protocol.plan import plan_for
from polecat._agents.registry import choose_agent, find_protocol
from tests.polecat.agents.protocol.scripted import choices, command_line, heard, settings_with

AGENTS = {
    "mine": {"acp": "my-agent --stdio", "args": "-v"},
    "second": {"cli": "qwen", "program": "/opt/qwen", "model": "big"},
    "copilot": {"command": "copilot -p {prompt}"},
}


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [
        ("mine", ["my-agent", "--stdio"], "-v"),
        ("second", ["/opt/qwen", "--acp"], "big"),
        ("opencode --pure", ["opencode", "acp"], "--pure"),
    ],
)
def test_a_name_gives_the_command_line(name, start, end):
    argv = plan_for(name, find_protocol(name, settings_with(AGENTS))).argv
    assert (argv[:2], argv[-1]) == (start, end)


@pytest.mark.parametrize(
    "name", ["copilot", "opencode run {prompt}", "qwen -p Work", "qwen -y 'Run gt prime'", "claude"]
)
def test_a_command_with_its_own_prompt_stays_as_it_is(name):
    assert find_protocol(name, settings_with(AGENTS)) is None


@pytest.mark.parametrize(
    ("name", "hint"), [("mine", "Install it, or"), ("OpenCode", "opencode-ai")]
)
def test_a_missing_program_is_named(name, hint):
    with pytest.raises(NotFound, match="is not installed") as refusal:
        choose_agent(name, settings_with(AGENTS), {"PATH": ""})
    assert hint in refusal.value.hint


def scripted(source):
    return "it", settings_with({"it": {"acp": command_line(source)}})


def work(folder, source):
    return run_worker(*scripted(source), cwd=folder, prompt="Go", env=os.environ, timeout=120)


def ask(source):
    asked = {"system": "Judge.", "prompt": "Is it?", "schema": {"type": "object"}}
    return ask_isolated(*scripted(source), **asked, env=os.environ, timeout=120)


@pytest.mark.slow
def test_a_worker_edits_and_is_denied_what_needs_a_dialog(tmp):
    source = "def turn(_): write('a', 'one'); run('rm a'); say('Done.'); return used(7, 3)"
    outcome = work(tmp, source)
    assert (outcome.ok, outcome.output, outcome.tokens.total) == (True, "Done.", 10)
    assert (tmp / "a").read_text() == "one"

    outcome = work(tmp, "def turn(_): raise Refusal(-32003, 'No more today')")
    assert not outcome.ok and outcome.tokens is None
    assert outage_of(outcome, 0).kind is Kind.LIMIT


@pytest.mark.slow
def test_a_comparator_answers_with_no_tools(tmp):
    assert ask("""def turn(_): run('ls'); say('{"is": true}')""").value == {"is": True}
    assert choices() == [("ls", "no")]
    assert heard()[0].startswith("Judge.") and heard()[0].endswith("Is it?")
    with pytest.raises(ModelFailed, match="not isolated"):
        ask("def turn(_): run('ls', asks=False); say('{}')")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("small", "words", "is_limit"),
    [
        ("false", "Usage limit reached.", True),
        ("true", "Usage limit", False),
        ("false", "503", False),
    ],
)
def test_only_a_limit_in_opencodes_log_ends_its_turn(tmp, small, words, is_limit):
    line = (
        'timestamp=2030-12-30T12:00:00.000Z level=ERROR run=90f7c4b8 message="stream error" '
        f'providerID=a small={small} agent=build error.error="AI_APICallError: {words}"'
    )
    source = f"""
        def turn(_):
            print({line!r}, file=sys.stderr, flush=True)
            if {is_limit}:
                hang()
            run("sleep 0.2")
            say(f"Cancelled {{len(cancelled)}} times.")
    """
    settings = settings_with({"opencode": {"acp": command_line(source)}})
    env = os.environ | {"OPENCODE_PERMISSION": "{}"}
    outcome = run_worker("opencode", settings, cwd=tmp, prompt="Go", env=env, timeout=120)
    assert (outcome.ok, outcome.output) == (
        not is_limit,
        words if is_limit else "Cancelled 0 times.",
    )
