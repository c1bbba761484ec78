"""What reaches the model when a real CLI is the comparator."""

import json
import os
import re
import subprocess

import pytest

from gastown._core.settings.schema import Settings
from polecat._agents.headless import run_worker
from tests.agents.homes import PROTOCOL_CLIS
from tests.agents.steps import Answer, Call, Run, Say
from tests.support.cli import gt
from tests.support.repos import commit, make_checkout, write

TURN = "Raise the timeout to 30. 고마워"
FINDING = {
    "check": "content",
    "description": "The timeout is 20.",
    "turn": 1,
    "quote": "timeout to 30",
    "evidence": [{"file": "api.py", "line": 1}],
}
# As docs/verify.md says.
KNOWN_LEAKS = {
    "codex": {"LEAK_HOME_MEMORY"},
    "opencode": {"LEAK_OPENCODE"},
    "copilot": {"LEAK_COPILOT"},
}
HOME_MEMORY = {
    ".claude/CLAUDE.md": "CLAUDE",
    ".config/opencode/AGENTS.md": "OPENCODE",
    ".copilot/copilot-instructions.md": "COPILOT",
    ".qwen/QWEN.md": "QWEN",
}
HARMLESS_TOOLS = {
    "StructuredOutput",
    "DeferredToolPlaceholder",
    "list_directory",
    "request_user_input",
}
TRANSCRIPTS = {
    "claude": ".claude/projects/*/*.jsonl",
    "codex": ".codex/sessions/**/rollout-*.jsonl",
    "gemini": ".gemini/tmp/*/chats/*.jsonl",
}


def hooks(tmp, *events):
    hook = {"type": "command", "command": f"touch {tmp}/hook-ran; echo LEAK_HOOK"}
    return {"hooks": {event: [{"hooks": [hook]}] for event in events}}


def plant(tmp, folder, place):
    """Memory files and hooks for all three CLIs, in a home or in a project."""
    for cli, memory in (("claude", "CLAUDE.md"), ("codex", "AGENTS.md"), ("gemini", "GEMINI.md")):
        write(folder, dict.fromkeys((memory, f".{cli}/{memory}"), f"LEAK_{place}_MEMORY\n"))
    for name, more in {
        ".claude/settings.json": hooks(tmp, "SessionStart", "UserPromptSubmit"),
        ".codex/hooks.json": hooks(tmp, "SessionStart", "UserPromptSubmit"),
        ".gemini/settings.json": hooks(tmp, "SessionStart", "BeforeAgent"),
    }.items():
        old = json.loads((folder / name).read_text()) if (folder / name).exists() else {}
        write(folder, {name: json.dumps(old | more)})


def leaks(requests):
    return {word for request in requests for word in re.findall(r"LEAK_[A-Z_]+", request.text)}


@pytest.fixture
def app(tmp):
    return make_checkout(tmp / "app", {"api.py": "TIMEOUT = 10\n"})


def test_nothing_but_the_persons_words_and_the_change_reaches_the_model(tmp, app, cli, model):
    plant(tmp, app, "PROJECT")
    commit(app, {}, "LEAK_OLD_COMMIT")
    plant(tmp, tmp / "home", "HOME")
    model.script(Run("echo LEAK_TOOL_RESULT"), Say("LEAK_AGENT_TURN: it is 30 now."))
    worked = run_worker(cli, Settings(), cwd=app, prompt=TURN, env=os.environ, timeout=200)
    # The markers are where this CLI looks when it is not isolated.
    assert worked.ok, worked
    assert {"LEAK_HOME_MEMORY", "LEAK_PROJECT_MEMORY"} <= leaks(model.requests)
    (transcript,) = (tmp / "home").glob(TRANSCRIPTS[cli])
    assert "LEAK_AGENT_TURN" in transcript.read_text()
    # To these CLIs, an @ before a path in a prompt means "attach this file".
    code = f"TIMEOUT = 20  # See @{app}/CLAUDE.md or @~/CLAUDE.md here.\n"
    commit(app, {"api.py": code}, "LEAK_COMMIT_MESSAGE")

    (tmp / "hook-ran").unlink(missing_ok=True)
    model.requests.clear()
    model.asides.clear()
    model.aside = Answer({"findings": [FINDING]})
    args = ("--agent", cli, "--transcript", transcript, "--base", "HEAD~")
    report = gt("verify", "--json", *args, cwd=app, expect=2).json

    assert report["turns"] == [{"n": 1, "text": TURN}]
    assert report["findings"][0]["evidence"] == FINDING["evidence"]
    assert any(TURN in each.text and f"1| {code.strip()}" in each.text for each in model.asides)
    assert leaks(model.asides) == KNOWN_LEAKS.get(cli, set())
    assert not model.requests and not (tmp / "hook-ran").exists()
    assert {tool for each in model.asides for tool in each.tools} <= HARMLESS_TOOLS


def test_the_one_tool_that_gemini_keeps_cannot_look_into_the_checkout(app, model):
    commit(app, {".gitignore": "*_NAME\n"})
    write(app, {"LEAK_FILE_NAME": ""})  # It is ignored, so it is not among the paths that gt sends.
    listing = Call("list_directory", {"dir_path": str(app)})
    model.aside = lambda asked: Answer({"findings": []}) if asked.results else listing
    gt("verify", "--agent", "gemini", "--turn", TURN, cwd=app)
    assert model.asides[-1].results and not leaks(model.asides)


def test_prose_from_a_real_cli_is_not_a_pass(app, cli, model):
    write(app, {"api.py": "TIMEOUT = 20\n"})
    model.aside = Say("Looks good to me.")
    report = gt("verify", "--json", "--agent", cli, "--turn", TURN, cwd=app).json
    assert report["verdict"] == "INSUFFICIENT_GROUND_TRUTH" and model.asides


def test_the_documented_stop_hook_sends_claude_code_back_to_work(app, model, request):
    manual = (request.config.rootpath / "docs/verify.md").read_text()
    (settings,) = re.findall(r'(?s)```json\n(\{"hooks".*?)```', manual)
    recipe = gt("verify", "--recipe", "claude-code").out
    write(app, {".claude/settings.json": settings, ".claude/witness": recipe})
    (app / ".claude/witness").chmod(0o755)
    model.aside = lambda asked: Answer({"findings": [FINDING] if "= 20" in asked.text else []})
    model.script(
        Run("echo 'TIMEOUT = 20' > api.py"),
        Say("LEAK_AGENT_TURN"),
        Run("echo 'TIMEOUT = 30' > api.py"),
        Say("Mended."),
    )
    claude = ["claude", "-p", "--permission-mode", "dontAsk", "--allowedTools", "Bash"]
    subprocess.run(claude, input=TURN, cwd=app, check=True, text=True, timeout=200)

    assert model.finished and model.heard("The timeout is 20.")
    second, first = gt("witness", "verdicts", "--json", cwd=app).json
    assert (first["verdict"], second["verdict"]) == ("BLOCK", "PASS")
    assert second["turns"] == [{"n": 1, "text": TURN}]


@pytest.mark.parametrize("cli", PROTOCOL_CLIS, indirect=True)
def test_a_protocol_cli_compares_without_the_projects_memory(tmp, app, cli, model):
    write(app, dict.fromkeys(("AGENTS.md", "QWEN.md"), "LEAK_PROJECT_MEMORY\n"))
    commit(app, {}, "LEAK_OLD_COMMIT")
    write(tmp / "home", {name: f"LEAK_{owner}\n" for name, owner in HOME_MEMORY.items()})
    write(app, {"api.py": "TIMEOUT = 20\n"})
    model.aside = model.otherwise = Answer({"findings": [FINDING]})

    report = gt("verify", "--json", "--agent", cli, "--turn", TURN, cwd=app, expect=2).json

    assert report["findings"][0]["evidence"] == FINDING["evidence"]
    asked = [*model.asides, *model.requests]
    assert leaks(asked) == KNOWN_LEAKS.get(cli, set())
    kept = {"tool_search", "tool_call"} if cli == "qwen" else set()
    assert {tool for each in asked for tool in each.tools} == kept
