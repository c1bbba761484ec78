"""Which call a CLI's permission dialog is about, and the hook that waits for Claude's answer."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from gastown._core.caller import caller_in
from gastown.api._areas.signals import TakeHookEvent
from polecat._agents.clis.dialogs import claude, codex, gemini, requests
from polecat._agents.clis.dialogs.menus import identify
from polecat._agents.clis.dialogs.wording import describe
from polecat._agents.clis.screen import unopened_request
from polecat._agents.clis.transcripts.events import Called
from polecat._agents.interface import Activity, Answer
from polecat._operations.signals import take_hook_event
from tests.polecat.agents.replay import Replay
from tests.support.waiting import until

COMMAND = "cp README.md /scratch/approved"
CODEX = """\
› [gt] Your task is to $ ls
  Would you like to run the following command?

  $ {}

› 1. Yes, proceed (y)
  2. No, and tell Codex what to do differently (esc)

  Press enter to confirm or esc to cancel
"""
GEMINI = """\
│ ? Shell  ls │
│ ╭─────────╮ │
│ │ {} │ │
│ ╰─────────╯ │
│ Allow execution of [Shell]? │
│             │
│ ● 1. Allow once │
"""
CLAUDE = "● Bash(sleep 100)\n" + "─" * 20 + "\n {}\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n"


def identified(cli, shown, *commands, answered=()):
    menu = (codex if cli == "codex" else gemini).menu_on(
        (CODEX if cli == "codex" else GEMINI).format(shown)
    )
    calls = [Called(str(n), "Bash", {"command": command}) for n, command in enumerate(commands)]
    return identify(menu, calls, 1.0, answered)


@pytest.mark.parametrize("cli", ["codex", "gemini"])
@pytest.mark.parametrize(
    ("shown", "commands", "meant"),
    [
        ("make", ["make test", "make", "ls; make"], "make"),
        ("make test", ["make", "make test", "test"], "make test"),
        ("echo 'a\n  b'", ["echo 'a   b'", "ls"], "echo 'a   b'"),
        ("rm -r a b", ["rm -r a b", "rm -r ab"], None),
        ("make", ["ls"], None),
        ("make", [], None),
    ],
)
def test_a_dialog_is_known_only_if_one_call_fits_the_screen(cli, shown, commands, meant):
    dialog = identified(cli, shown, *commands)
    assert (dialog and dialog.text) == meant


@pytest.mark.parametrize(
    ("cli", "shown"),
    [
        ("codex", "echo 1; echo 2;\n  [… 9 lines] ^a view all"),
        ("gemini", "... first 9 lines hidden (Ctrl+O to show) ... │ │\n│ │ echo 8; echo 9"),
    ],
)
def test_a_command_that_the_screen_cuts_is_given_whole_unless_another_fits_too(cli, shown):
    whole = "echo 1; echo 2; echo 3; echo 8; echo 9"
    assert identified(cli, shown, "ls", whole).text == whole
    assert identified(cli, shown, whole, whole.replace("echo 3", "rm a")) is None


def test_a_command_that_ends_like_another_is_not_taken_for_it():
    assert identified("codex", "rm a\n  $ ls", "ls", "rm a\n$ ls") is None


def test_each_of_two_like_calls_gets_one_key():
    first = identified("codex", "make", "make", "make")
    second = identified("codex", "make", "make", "make", answered=[first.id])
    assert first.id != second.id
    assert identified("codex", "make", "make", "make", answered=[first.id, second.id]) is None


@pytest.mark.parametrize("cli", ["codex", "gemini"])
def test_a_captured_dialog_gives_its_command_but_not_if_a_tool_printed_it(tmp, cli):
    replay = Replay(tmp, cli)
    dialog = replay.play_to("dialog").dialog
    assert (dialog.text, replay.read("dialog").dialog) == (COMMAND, dialog)
    assert replay.read("dialog", title="Working").dialog is None
    assert replay.play_to("interrupted").dialog is None


def test_a_codex_dialog_that_no_call_fits_quotes_none_of_the_conversation(tmp):
    replay = Replay(tmp, "codex")
    replay.play_to("idle")
    reading = replay.read("dialog")
    assert (reading.activity, reading.dialog) == (Activity.DIALOG, None)
    assert reading.detail.startswith("Would you like to run") and COMMAND in reading.detail


def test_codexs_notice_of_a_subagents_request_is_found():
    screen = "• Working\n  ! Approval needed in Mendel\n    /subagents to review requests\n"
    assert unopened_request(screen) == "Approval needed in Mendel\n/subagents to review requests"


@pytest.mark.parametrize(
    ("tool", "arguments", "text"),
    [
        ("exec_command", {"cmd": "rm  a", "workdir": "/b"}, "rm  a\n(in /b)"),
        (
            "Edit",
            {"file_path": "a", "old_string": "x", "new_string": "y\n z"},
            "Edit a\n-x\n+y\n+ z",
        ),
        ("mcp__db__run", {"command": "ls", "db": "x"}, 'mcp__db__run {"command": "ls", "db": "x"}'),
        ("Bash", {"command": "\ud800"}, "\\ud800"),
        ("Bash", None, "Bash null"),
    ],
)
def test_a_call_is_put_in_words_whole(tool, arguments, text):
    assert describe(tool, arguments) == text


def test_a_huge_call_says_that_it_is_cut():
    assert describe("Bash", {"command": "a" * 100_005}).endswith(
        "(5 more characters are not shown)"
    )


def test_claudes_open_request_is_the_one_on_screen_or_else_a_subagents():
    answered = requests.Request("1", "sleep 100", "sleep100", "", 1)
    waiting = [answered, requests.Request("2", "make", "make", "", 2)]
    assert claude.asked(waiting, CLAUDE.format("make"), has_box=False).id == "2"
    assert claude.asked(waiting, CLAUDE.format("ls"), has_box=False) is None
    assert claude.asked(waiting, CLAUDE.format("make"), has_box=True) is None
    waiting.append(requests.Request("3", "ls", "ls", "helper", 3))
    assert claude.asked(waiting, "", has_box=True).id == "3"


@pytest.fixture
def hooks(tmp):
    """A Claude at its dialog, and a function that runs one of its hooks in a thread."""
    replay = Replay(tmp, "claude")
    replay.play_to("dialog")

    def fire(name, **more):
        event = {"hook_event_name": name, "session_id": replay.session, "tool_name": "Bash"}
        event |= {"tool_input": {"command": COMMAND}, **more}
        request = TakeHookEvent(str(replay.place.state_dir), event)
        return pool.submit(take_hook_event, caller_in({}, tmp), request)

    with ThreadPoolExecutor() as pool:
        yield replay, fire
        requests.drop_all(replay.place.state_dir)


def test_an_answer_reaches_only_the_hook_that_it_is_for(hooks):
    replay, fire = hooks
    assert replay.read("dialog").in_flux
    other = fire("PermissionRequest", agent_id="helper", tool_input={"command": "rm a"})
    hook = fire("PermissionRequest")
    until(lambda: len(requests.waiting(replay.place.state_dir)) == 2)
    dialog = replay.read("dialog").dialog
    assert dialog.text == COMMAND

    claude.settle(replay.place.state_dir, Answer(dialog.id, False, "No."))

    assert hook.result()["hookSpecificOutput"]["decision"] == {"behavior": "deny", "message": "No."}
    assert not other.done()
    assert replay.read("idle").dialog.text == "rm a"


@pytest.mark.parametrize("sign", ["PostToolUse", "Stop", "UserPromptSubmit", "a new launch"])
def test_a_hook_ends_with_no_decision_once_the_terminal_has_answered(hooks, sign):
    replay, fire = hooks
    hook = fire("PermissionRequest")
    until(lambda: replay.read("dialog").dialog)
    fire("PostToolUse", tool_input={"command": "ls"}).result()
    assert replay.read("dialog").dialog and not replay.read("idle").dialog

    replay.launch() if sign == "a new launch" else fire(sign).result()

    assert hook.result() == {}


@pytest.mark.parametrize("more", [{"tool_name": "AskUserQuestion"}, {"session_id": "another"}])
def test_no_hook_waits_for_a_choice_or_for_a_cli_that_the_agent_runs(hooks, more):
    assert hooks[1]("PermissionRequest", **more).result(timeout=60) == {}


def test_a_request_whose_hook_has_died_is_no_dialog(tmp):
    (tmp / "requests").mkdir()
    (tmp / "requests/1.json").write_text(
        json.dumps(requests.Request("1", "a", "", "", 0)._asdict())
    )
    (tmp / "requests/1.lock").touch()
    assert requests.waiting(tmp) == []
