"""A permission dialog of each real CLI is answered from outside, and never the wrong one."""

import shlex

import pytest

from tests.agents import situations, together
from tests.agents.homes import on_all_clis
from tests.agents.steps import Hang, Run, Say, Write
from tests.agents.together import Together
from tests.agents.town import NAME
from tests.support.cli import gt
from tests.support.terminal import Terminal


def asks(command):
    return Run(command, escalate=True)


def next_dialog(crew, after=None):
    """Wait for a dialog by the Witness's mail, which does not count as showing it to the person."""

    def found():
        status = gt("polecat", "status", NAME, "--json", env={"CLAUDECODE": "1"}).json
        return status["dialog"] if status["dialog"] != after else None

    return crew.until(found)


def answer(decision, dialog, *more):
    return gt("answer", NAME, decision, "--dialog", dialog["id"], *more)


@on_all_clis
def test_allow_runs_the_exact_command_and_deny_passes_on_the_persons_words(crew, model, tmp):
    first = f"cp README.md {tmp}/allowed && echo \"it's\"  '{'wide  ' * 50}'"
    second = "\n".join([f"cp README.md {tmp}/denied", *(f"echo {n}" for n in range(80))])
    model.script(asks(first), asks(second))
    model.otherwise = Hang()
    crew.sling()
    dialog = next_dialog(crew)
    assert dialog["text"] == first
    (told,) = crew.until(lambda: [mail for mail in crew.mail() if first in mail["body"]])
    assert f"gt answer shop/{NAME} --dialog {dialog['id']}" in told["body"]

    gt("answer", NAME, "allow")
    crew.until((tmp / "allowed").exists)
    dialog = next_dialog(crew, after=dialog)
    assert dialog["text"] == second
    assert "not been shown" in gt("answer", NAME, "allow", expect=1).err
    assert "cp README.md" in gt("status").out
    gt("answer", NAME, "deny", "-m", "Use a link.")

    crew.until(lambda: model.heard("Use a link."))
    assert (model.heard("Use a link."), (tmp / "denied").exists()) == (1, False)
    assert crew.status()["dialog"] is None
    story = [(event["kind"], event["reason"]) for event in gt("why", NAME, "--json").json["events"]]
    assert ("allowed", first) in story
    assert [reason for kind, reason in story if kind == "denied" and second in reason]
    assert not [mail for mail in crew.mail() if "gt polecat attach" in mail["body"]]


def test_an_answer_at_the_terminal_clears_it_and_the_same_command_is_a_new_dialog(crew, model, tmp):
    command = f"cp README.md {tmp}/copy"
    model.script(asks(command), asks(command))
    model.otherwise = Hang()
    crew.sling()
    first = next_dialog(crew)
    assert crew.status()["dialog"] == first
    crew.type("1")
    second = next_dialog(crew, after=first)
    assert second["text"] == first["text"]
    (tmp / "copy").unlink()

    assert "not been shown" in gt("answer", NAME, "allow", expect=1).err
    assert second["id"] in gt("answer", NAME, "allow", "--dialog", first["id"], expect=1).err
    crew.let_patrols_pass(2)
    assert not (tmp / "copy").exists()
    crew.type("1")
    crew.until(lambda: len(model.requests) == 3)
    assert crew.status()["dialog"] is None
    assert "no dialog open" in gt("answer", NAME, "deny", "--dialog", second["id"], expect=1).err


def test_of_parallel_calls_only_the_one_that_was_shown_is_allowed(crew, model, tmp, monkeypatch):
    together.teach(monkeypatch)
    files = [tmp / "a", tmp / "ab"]
    # Gemini hears of a denial only after its next tool, or when its turn ends.
    then = [Say("One is copied.")] if crew.cli == "gemini" else []
    model.script(Together(tuple(asks(f"cp README.md {file}") for file in files)), *then)
    model.otherwise = Hang()
    crew.sling()

    def allow_at_once():
        """The other call's dialog may yet take this one's place, and then it is refused."""
        dialog = next_dialog(crew)
        ran = gt("answer", NAME, "allow", "--dialog", dialog["id"], expect=None)
        return ran.code == 0 and dialog

    first = crew.until(allow_at_once)
    second = next_dialog(crew, after=first)
    allowed, denied = (tmp / shlex.split(each["text"])[-1] for each in (first, second))
    assert {allowed, denied} == set(files)
    crew.until(
        lambda: allowed.exists() or crew.cli == "gemini"
    )  # It runs none until all are settled.
    answer("deny", second)

    crew.until(lambda: model.heard("I denied"))
    assert (allowed.exists(), denied.exists()) == (True, False)


def test_an_edit_is_shown_whole(crew, model, tmp):
    file = tmp / "outside.txt"
    patch = f"*** Begin Patch\n*** Add File: {file}\n+one\n+  two\n*** End Patch"
    if crew.cli == "codex":
        model.script(Run(f"apply_patch <<'EOF'\n{patch}\nEOF"))
    else:
        file = tmp / "my town/shop/polecats" / NAME / "new.txt"
        model.script(Write(file, "one\n  two\n"))
        flag = "--permission-mode" if crew.cli == "claude" else "--approval-mode"
        crew.set(f"agents.{crew.cli}.args", f"{flag}=default".replace("=", " "))
    model.otherwise = Hang()
    crew.sling()
    dialog = next_dialog(crew)
    assert f"{file}\n+one\n+  two" in dialog["text"]

    answer("allow", dialog)
    crew.until(lambda: file.exists() and file.read_text() == "one\n  two\n")


def delegate(crew, model, tmp, names):
    """Have a subagent for each name ask to make a file of that name."""
    crew.set("agents.claude.args", "--permission-mode default")
    model.script(Together(tuple(situations.subagent(crew.cli, name) for name in names)))
    waiting = set(names)

    def reply(request):
        for name in waiting.intersection(request.heard):
            waiting.remove(name)
            return asks(f"cp README.md {tmp / name}")
        return Say("Done.") if set(names).intersection(request.heard) else Hang()

    model.otherwise = reply
    crew.sling()


@pytest.mark.parametrize("cli", ["codex"], indirect=True)
def test_a_subagents_dialog_on_the_screen_is_answered(crew, model, tmp, monkeypatch):
    together.teach(monkeypatch)
    delegate(crew, model, tmp, ("one",))
    dialog = next_dialog(crew)
    assert dialog["text"] == f"cp README.md {tmp}/one"
    answer("allow", dialog)
    crew.until((tmp / "one").exists)


@pytest.mark.parametrize("cli", ["claude"], indirect=True)
def test_each_subagents_dialog_is_answered_apart(crew, model, tmp, monkeypatch):
    together.teach(monkeypatch)
    delegate(crew, model, tmp, ("one", "two"))
    first = next_dialog(crew)
    answer("deny", first)
    second = next_dialog(crew, after=first)
    answer("allow", second)

    denied, allowed = (tmp / shlex.split(each["text"])[-1] for each in (first, second))
    crew.until(allowed.exists)
    assert {denied.name, allowed.name} == {"one", "two"}
    assert not denied.exists()


@pytest.mark.parametrize("cli", ["claude"], indirect=True)
def test_a_subagents_dialog_appears_for_a_person_who_attaches(crew, model, tmp, monkeypatch):
    together.teach(monkeypatch)
    delegate(crew, model, tmp, ("one",))
    next_dialog(crew)
    terminal = Terminal(tmp)
    terminal.start("polecat", "attach", NAME)
    terminal.sees("Do you want to proceed?")
    # Claude ignores a key that comes just as a dialog opens.
    crew.until(lambda: (tmp / "one").exists() or terminal.press("1"))


@pytest.mark.parametrize("cli", ["claude"], indirect=True)
def test_the_dialogs_of_an_auto_mode_that_cannot_check_actions(crew, model, tmp):
    crew.set("agents.claude.args", "--permission-mode auto")
    model.script(Run(f'python3 -c \'open("{tmp}/made", "w")\''))
    model.otherwise = Hang()
    crew.sling()
    assert "Auto mode can't check actions" in crew.until_state("waiting")["reason"]
    assert "gt polecat attach" in gt("answer", NAME, "allow", expect=1).err
    crew.let_patrols_pass(2)
    crew.type("Enter")

    crew.until(lambda: [mail for mail in crew.mail() if "needs your approval" in mail["body"]])
    assert "python3 -c" in crew.until_state("waiting")["reason"]
    assert not (tmp / "made").exists()
