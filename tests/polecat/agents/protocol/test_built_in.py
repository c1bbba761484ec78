"""What only one built-in CLI does, with the updates that the real one sends."""

import pytest

from gastown._core.settings.schema import Settings
from polecat._agents.protocol.builtin import BUILT_IN
from polecat._agents.protocol.calls import Call
from polecat._agents.protocol.opencode import with_denials
from polecat._agents.protocol.plan import plan_for
from polecat._agents.protocol.recorder import Recorder
from polecat._agents.registry import load_agent


class Recording:
    def __init__(self, cli):
        self.rows = []
        self.recorder = Recorder(self.rows.append, lambda _: None, BUILT_IN[cli])

    def say(self, *texts, **more):
        self.recorder.in_turn = True
        for text in texts:
            update = {"sessionUpdate": "agent_message_chunk", "content": {"text": text}}
            self.recorder.take(update | more)

    def of(self, kind, field):
        return [row[field] for row in self.rows if row["acp"] == kind]


def usage(given, output):
    return {"inputTokens": given, "outputTokens": output, "totalTokens": given + output}


def test_copilots_running_total_counts_each_token_once():
    copilot = Recording("copilot")
    for total in (usage(300, 30), usage(1000, 100), usage(1000, 100)):
        copilot.recorder.end_turn(total)
    assert [sum(counts) for counts in copilot.of("used", "tokens")] == [330, 770, 0]


def test_copilots_notices_and_errors_are_not_the_models_words():
    copilot = Recording("copilot")
    copilot.say("Info: Request failed. Retrying...", "Error: 400 no such model")
    assert copilot.recorder.take_error() == "Error: 400 no such model"
    copilot.recorder.end_turn()
    assert not copilot.of("said", "text")

    copilot.say("Error: ", "that is what the test prints.")
    assert not copilot.recorder.take_error()
    copilot.recorder.end_turn()
    assert copilot.of("said", "text") == ["Error: that is what the test prints."]


def test_qwens_requests_count_and_only_its_own_fill_its_context():
    qwen = Recording("qwen")
    offered = [{"modelId": name, "_meta": {"contextLimit": len(name)}} for name in ("own", "other")]
    qwen.recorder.take_window({"models": {"currentModelId": "own", "availableModels": offered}})
    qwen.say("", _meta={"usage": usage(100, 10)})
    qwen.say("", _meta={"usage": usage(700, 10), "parentToolCallId": "call"})
    assert qwen.of("used", "tokens") == [[100, 10, 0, 0], [700, 10, 0, 0]]
    assert (qwen.of("used", "context"), qwen.of("used", "window")) == ([100, 100], [3, 3])


@pytest.mark.parametrize(
    "wrapped",
    ["1 failed\n<shellId: {} completed with exit code 1>", "1 failed\nProcess Group PGID: {}"],
)
def test_the_number_of_a_run_is_no_part_of_its_result(wrapped):
    parts = [{"type": "content", "content": {"text": wrapped.format(n)}} for n in (4, 15)]
    first, second = (Call({"content": [part]}).output for part in parts)
    assert first == second and "1 failed" in first


def test_opencodes_request_keeps_the_folder_of_its_command():
    call = Call({"kind": "execute", "rawInput": {"command": "make", "workdir": "/elsewhere"}})
    call.update({"rawInput": {"command": "make"}})
    assert call.description() == "make\n(in /elsewhere)"


def test_opencodes_request_to_read_outside_is_about_that_file():
    call = Call({"kind": "read"})
    given = {"filepath": "/town/task.md", "parentDir": "/town"}
    call.update({"kind": "other", "rawInput": given, "locations": [{"path": "/town"}]})
    assert (call.kind, call.paths) == ("read", ["/town/task.md"])


@pytest.mark.parametrize(
    ("args", "modes"), [("", ["default"]), ("--approval-mode auto", ["auto"]), ("--yolo", [])]
)
def test_the_persons_mode_replaces_qwens(args, modes):
    agent = load_agent("qwen", Settings(agents={"qwen": {"args": args}}))
    argv = plan_for("qwen", agent.setup).argv
    assert [argv[n + 1] for n, word in enumerate(argv) if word == "--approval-mode"] == modes


@pytest.mark.parametrize(
    ("theirs", "last"),
    [
        ({"bash": "allow"}, []),
        ({"bash": {"rm *": "deny"}}, [("*", "ask"), ("rm *", "deny")]),
        ({"*": "deny", "bash": {"ls *": "allow"}}, [("*", "deny"), ("ls *", "allow")]),
        ({"*": "deny", "bash": "allow"}, []),
    ],
)
def test_what_opencodes_settings_deny_has_the_last_word(theirs, last):
    assert list(with_denials(theirs).get("bas?", {}).items()) == last


def test_opencodes_command_is_noted_once_it_is_known():
    opencode = Recording("opencode")
    opencode.say()
    opencode.recorder.call({"toolCallId": "a", "kind": "execute", "rawInput": {"cwd": "/box"}})
    given = {"command": "make", "cwd": "/box"}
    opencode.recorder.call({"toolCallId": "a", "status": "in_progress", "rawInput": given})
    assert opencode.of("called", "arguments") == [given]


def test_qwens_command_that_went_well_names_no_error():
    text = "Command: ls\nDirectory: (root)\nOutput: a\nError: (none)\nExit Code: 0"
    raw = {"type": "shell_result", "output": "a", "exitCode": 0, "error": None}
    call = Call({"content": [{"type": "content", "content": {"text": text}}], "rawOutput": raw})
    assert call.output == "a"
