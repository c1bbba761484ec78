"""Which calls make a circle, and which words ask a question."""

import itertools

import pytest

from polecat._agents.clis.screen import end_of_reply
from polecat._agents.clis.transcripts import events as ev
from polecat._agents.clis.transcripts.digest import Digest
from polecat._agents.clis.transcripts.questions import asks_something
from polecat._agents.registry import load_cli


class Calls:
    def __init__(self, seconds_each=1):
        self.digest, self._times, self.now = Digest(), itertools.count(0, seconds_each), 0

    def add(self, event):
        self.now = next(self._times)
        self.digest.apply(event, self.now)

    def run(self, command, output="", failed=False, **more):
        self.add(ev.Said("Let me try that again."))
        self.add(ev.Called(name := str(self.now), "Bash", {"command": command} | more))
        self.add(ev.Returned(name, output, failed))
        return self.digest.repeats.circle(self.now)

    @property
    def new_steps(self):
        return self.digest.steps - self.digest.circled_steps


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        (lambda n: f"2 passed in {n}.{n}1s", False),
        (lambda n: f"[12:0{n}:59.{n}] built in {n}m {n}s", False),
        (lambda n: f"<Cart object at 0x7f{n}a> in /tmp/tmp{'abcd'[n]}/x", False),
        (lambda n: f"attempt {n}: port {8000 + n} refused, seed {n**9}", True),
        (lambda n: f"pid {10**n}\n" + "the same long trace\n" * 900, True),
    ],
)
def test_what_differs_on_every_run_hides_no_circle(output, failed):
    calls = Calls()
    found = [calls.run("make", output(n), failed, description=f"Try {n}") for n in range(3)]
    assert [bool(circle) for circle in found] == [False, False, True]


@pytest.mark.parametrize(
    "call",
    [
        lambda n: ("./next-batch", f"{n} of 90 done"),
        lambda n: (f"pytest tests/test_{n}.py", "1 failed", True),
        lambda n: ("make test", f"FAILED test_{'abcdefgh'[n]}", True),
    ],
)
def test_new_calls_and_new_results_are_no_circle(call):
    calls = Calls()
    assert not any(calls.run(*call(n)) for n in range(8))


def test_an_edit_that_keeps_missing_is_a_circle_however_it_is_spaced():
    calls = Calls()
    for n in range(3):
        calls.add(ev.Called(f"e{n}", "Edit", {"file_path": "a.py", "old_string": " " * n + "x"}))
        calls.add(ev.Returned(f"e{n}", f"String not found.\nString: {' ' * n}x", failed=True))
    circle = calls.digest.repeats.circle(calls.now)
    assert circle.seen == "`Edit: a.py` has failed in the same way 3 times"


@pytest.mark.parametrize(
    ("output", "error"),
    [
        ("AssertionError: 2 != 1\n\nFAILED\nmake: *** [test] Error 1", "AssertionError"),
        ("error[E0308]: mismatched types\n --> a.rs:1", "error[E0308]: mismatched"),
        ("building\nno space left", "no space left"),
    ],
)
def test_a_failure_is_quoted_by_the_line_that_names_its_error(output, error):
    calls = Calls()
    assert [calls.run("make", output, failed=True) for _ in range(3)][-1].error.startswith(error)


@pytest.mark.parametrize(
    ("output", "error"),
    [
        ("AssertionError: 22 != 11\n\nFAILED (failures=1)", "AssertionError: 22 != 11"),
        ("FAILED a.py::test_b - assert 0\n1 failed", "FAILED a.py::test_b - assert 0"),
        ("Ran 3 tests\n\nOK", ""),
    ],
)
def test_a_failure_whose_exit_status_a_pipe_hides_is_still_a_failure(output, error):
    calls = Calls()
    for _ in range(3):
        calls.run("git status", "clean")
        circle = calls.run("make test 2>&1 | tee out.txt", output)
    assert (circle.error, circle.failing) == (error, bool(error))


def test_a_reply_that_repeats_one_sentence_has_no_new_end():
    babble = "It fails. " + "Now I will apply the patch.\n" * 9
    assert {end_of_reply(babble[:cut]) for cut in range(120, len(babble))} == {""}
    steps = "".join(f"Now I will apply patch {n}.\n" for n in range(9))
    assert len({end_of_reply(steps[:cut]) for cut in range(0, len(steps), 10)}) == 24


def test_a_nudge_that_gemini_adds_to_a_result_does_not_make_it_new():
    def result(added):
        output = f"<untrusted_context>\nOutput: no\nExit Code: 1\n</untrusted_context>{added}"
        call = {"id": "1", "name": "run_shell_command", "status": "success"}
        call["result"] = [{"functionResponse": {"response": {"output": output}}}]
        return [*load_cli("gemini").events({"type": "gemini", "content": "", "toolCalls": [call]})]

    nudged = result("\n\n<hook_context>[gt] Are you stuck?</hook_context>")
    assert nudged[-1] == result("")[-1] == ev.Returned("1", "no", failed=True)


def test_reading_the_same_files_a_second_time_is_no_circle():
    calls = Calls()
    assert not any(calls.run(f"cat {name}", name) for name in "abcdef" * 2)


def test_a_wide_circle_adds_no_steps_until_something_new_comes():
    calls = Calls()
    assert [calls.run(f"cat {n % 40}", "x") for n in range(81)][-1]
    steps = calls.new_steps
    assert all(calls.run(f"cat {n}", "x") for n in range(1, 40))
    assert calls.new_steps == steps
    assert not calls.run("cat new", "x") and calls.new_steps > steps


@pytest.mark.parametrize(
    ("command", "polls"),
    [
        ("sleep 30", True),
        ("cd app && gh pr checks 7", True),
        ("for i in 1 2; do curl localhost:80; done", True),
        ("tail -3 build.log", True),
        ("make test 2>&1 | tail -5", False),
        ("make test > out.txt 2>&1; tail -20 out.txt", False),
        ("make test >/tmp/log 2>&1; echo $?; tail -n 20 /tmp/log", False),
        ("make test > out.txt 2>&1 & sleep 9; tail out.txt", True),
        ("date > out.txt; tail build.log", True),
        ("watchman-make", False),
        ("pytest -k sleep", False),
    ],
)
def test_only_a_call_that_waits_is_polling(command, polls):
    calls = Calls()
    assert [calls.run(command, "not yet", failed=True) for _ in range(3)][-1].polling == polls


def test_a_new_call_or_one_that_lasts_much_longer_may_lead_out():
    calls = Calls(seconds_each=100)
    for _ in range(3):
        calls.run("make test", "no", failed=True)
    calls.add(ev.Called("same", "Bash", {"command": "make test"}))
    circle = calls.digest.repeats.circle
    assert circle(calls.now + 200) and not circle(calls.now + 210)
    calls.add(ev.Called("other", "Bash", {"command": "make clean"}))
    assert not circle(calls.now)


@pytest.mark.parametrize(
    ("prompt", "goes_on"),
    [
        ("[gt] Stuck?", True),
        ("Run it again.", False),
        ("[gt] Mail from mayor, Re: shop/ash asks a question: No (`gt mail read msg-5`)", False),
        ("[gt] Mail from shop/witness, News: It moved. (`gt mail read msg-5`)", True),
    ],
)
def test_only_a_persons_prompt_excuses_a_repeat_or_answers_a_question(prompt, goes_on):
    calls = Calls()
    for _ in range(3):
        calls.run("make test", "no", failed=True)
    for event in (ev.Said("Shall I skip it?"), ev.Ended(), ev.Heard(prompt), ev.Said("Noted.")):
        calls.add(event)
    assert calls.digest.question == "Shall I skip it?" * goes_on
    assert bool(calls.run("make test", "no", failed=True)) == goes_on


@pytest.mark.parametrize(
    "message",
    [
        "Which database should I use?",
        "**Should I keep the old API?**\n\n1. Keep it\n2. Drop it",
        "Two designs fit. Let me know which you prefer.",
        "I need your staging password to go on.",
        "어느 것을 쓸까요?",
        "どちらにしますか？",
    ],
)
def test_these_ask_something(message):
    assert asks_something(message)


@pytest.mark.parametrize(
    "message",
    [
        "All tests pass.",
        "It now matches `colou?r` and calls https://example.invalid/a?b=1.",
        "```js\nconst a = b ? c : d\n```",
        'The prompt now reads "Are you sure?" in bold.',
        "Why did it fail? " + "The cache was stale. " * 100,
    ],
)
def test_these_do_not(message):
    assert not asks_something(message)
