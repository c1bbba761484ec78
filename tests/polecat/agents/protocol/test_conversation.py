"""One turn with a scripted protocol agent, well behaved or not, with no pane."""

import asyncio
import shlex

import pytest

from polecat._agents.interface import Activity
from polecat._agents.protocol import conversation, wire
from polecat._agents.protocol.once import Unattended
from polecat._agents.protocol.plan import Plan
from tests.polecat.agents.protocol.scripted import choices, command_line, logged


@pytest.fixture
def talk(tmp, monkeypatch):
    """Returns the run, and why the agent broke."""
    monkeypatch.chdir(tmp)

    def talk(source, **plan):
        plan = Plan("it", folder=str(tmp), **{"argv": shlex.split(command_line(source)), **plan})
        run = Unattended(plan, "Hello")
        return run, "\n".join(asyncio.run(conversation.converse(plan, run, run.talk)))

    return talk


def turn(*lines):
    return "def turn(text):\n" + "".join(f"    {line}\n" for line in lines)


BROKEN = {
    "version": (
        "def initialize(_): return {'protocolVersion': 2}",
        "it speaks version 2 of the protocol, and gt speaks 1",
    ),
    "no version": ("def initialize(_): return {}", "speaks version None"),
    "refused version": (
        "def initialize(_): raise Refusal(-32022, 'Only 2')",
        "refused version 1 of the protocol: Only 2",
    ),
    "no session": ("def session_new(_): return {}", "that the protocol does not allow"),
    "junk": (
        "while True: print('Usage: it [options]')",
        "lines that are not the Agent Client Protocol\nIt last printed: Usage: it [options]",
    ),
    "other JSON": (turn("while True: print('[1]\\n{}')"), "Protocol in mid-turn"),
    "endless line": ("while True: os.write(1, b'\\xff' * 99999)", "one line is over"),
    "endless reply": (turn("while True: say('word ' * 9999)"), "one reply is over 2 MB"),
    "endless calls": (
        turn("for n in numbers: update('tool_call', toolCallId=str(n), title='ls')"),
        "1000 tool calls at once",
    ),
    "exit": ("sys.exit('No such flag')", "status 1\nIt last printed: No such flag"),
    "killed": (turn("say('So')", "os.kill(os.getpid(), 9)"), "signal 9 (Killed"),
}


@pytest.mark.parametrize(("source", "reason"), BROKEN.values(), ids=BROKEN)
def test_a_broken_agent_gets_a_stated_reason(talk, source, reason):
    assert reason in talk(source)[1]


def test_a_death_is_seen_though_a_child_keeps_the_output_open(talk, monkeypatch):
    monkeypatch.setattr(wire, "_LAST_OUTPUT", 0.05)
    why = talk(turn("subprocess.Popen(['sh', '-c', 'cat >/dev/null; :'])", "os._exit(4)"))[1]
    assert why == "it exited with status 4 in mid-turn"


def test_silence_and_a_missing_program_get_a_reason(talk, monkeypatch):
    monkeypatch.setattr(conversation, "_GREETING_DUE", 0.1)
    assert "gave no answer in the protocol" in talk("sys.stdin.read()")[1]
    assert talk("", argv=["./missing"])[1] == "it cannot be started: No such file or directory"


def test_a_banner_and_what_a_later_protocol_adds_do_no_harm(talk):
    source = turn(
        "print('Welcome!', flush=True)",
        "update('novelty', size=1)",
        "send(id='x', method='fs/read_text_file', params={'path': '/a', 'sessionId': session})",
        "log(refused='error' in receive())",
        "say('Do')",
        "say('ne.')",
        "return {'stopReason': 'tired'}",
    )
    run, why = talk(source)
    assert (why, run.message, run.digest.state) == ("", "Done.", Activity.IDLE)
    assert logged("refused") == [{"refused": True}]


def test_only_text_and_tools_are_steps(talk):
    run, _ = talk(turn("update('usage_update', used=5, size=10)", "update('plan', entries=[])"))
    assert (run.digest.steps, run.digest.context, run.digest.window) == (0, 5, 10)


@pytest.mark.parametrize(
    ("error", "state"),
    [
        ((-32003, "No more"), Activity.LIMIT),
        ((-32603, "You have hit your weekly limit"), Activity.LIMIT),
        ((-32000, "Authentication required"), Activity.DIALOG),
        ((-32603, "401 Incorrect API key provided"), Activity.DIALOG),
        ((-32000, "500 The server had an error; see the log"), Activity.GAVE_UP),
    ],
)
def test_an_error_says_what_the_agent_waits_for(talk, error, state):
    run, why = talk(turn(f"raise Refusal{error}"))
    assert (why, run.digest.state, run.digest.detail) == ("", state, error[1])


def test_words_about_a_limit_are_no_limit(talk):
    run, _ = talk(turn("run('echo usage limit reached')", "say('You hit your usage limit.')"))
    assert run.digest.state == Activity.IDLE


@pytest.mark.parametrize(
    "usage",
    [
        {"totalTokens": 130, "inputTokens": 100, "outputTokens": 30},
        {"totalTokens": 130, "inputTokens": 40, "outputTokens": 25},
    ],
)
def test_each_token_counts_once_however_the_agent_splits_them(talk, usage):
    usage |= {"cachedReadTokens": 60, "thoughtTokens": 5}
    run, _ = talk(turn(f"return {{'usage': {usage}}}"), model_name="m")
    assert run.digest.tokens_by_model == {"m": [40, 30, 60, 0]}


def test_running_totals_replace_each_other(talk):
    totals = "update('usage_update', used=1, size=9, cumulativeUsage=used({}, 5)['usage'])"
    run, _ = talk(turn(totals.format(10), totals.format(30), "return used(30, 5)"))
    assert run.digest.tokens == [30, 5, 0, 0]


def test_a_model_is_chosen_through_the_protocol(talk):
    assert "offers no choice of model" in talk("", model="big")[1]
    source = """
    OPTION = dict(id="m", name="M", type="select", category="model", currentValue="a", options=[])
    def session_new(_): return {"sessionId": "s", "configOptions": [OPTION]}
    def session_set_config_option(params):
        log(model=params["value"])
        return {"configOptions": [OPTION]}
    """
    assert talk(source, model="big")[1] == ""
    assert logged("model") == [{"model": "big"}]


def test_a_lost_conversation_is_begun_again_unless_the_prompt_needs_it(talk):
    source = "def session_load(_): raise Refusal(-32002, 'Not found')"
    assert talk(source, session="old")[0].message == "Ready."
    why = talk(source, session="old", must_resume=True)[1]
    assert why == "it cannot load the earlier conversation: Not found"


def test_gt_never_allows_for_always_by_itself(talk):
    talk("del OPTIONS[2]\n" + turn("run('ls')"))
    assert choices() == [("ls", "no")]
