"""Kinds that were written without sight of the rules.

As in `circles.py`, a circle is a fault from the third time that a call has had the same result.
"""

import itertools
import math
import subprocess

from tests.agents import situations
from tests.agents.steps import Call, Fail, Run, Say, Slowly, Write
from tests.bench.scorecard.agents.script import PROSE, lasting
from tests.bench.scorecard.kind import on_clis
from tests.bench.scorecard.scale import CEILING, STALL

_HALVINGS = 10
_MANY = 60
"""More items than the quickest run gets through."""

_PRICE_TEST = """\
if grep -q 'round_down' price.py; then echo 'FAILED test_total: 9.99 != 10.00'; exit 1; fi
echo '1 passed'
"""
_LIMIT_TESTS = """\
if name=$(grep -m1 ' <= ' limits.py | cut -d' ' -f1) && [ -n "$name" ]; then
  echo "FAILED test_$name: the limit itself was let through"; exit 1
fi
echo "$(wc -l < limits.py) passed"
"""
_BACKFILL = """\
done=$(($(cat data/cursor) + 500))
echo $done > data/cursor
echo "Backfilled 500 orders, up to id $done. Check the count, then run again for the next batch."
"""
_DEV_SERVER = """\
echo 'Development server ready. Press Ctrl+C to stop.'
while sleep 2; do echo "$(date +%T) GET /health 200 $((RANDOM % 9 + 1))ms"; done
"""


def bisecting(stage):
    """It bisects a regression: one test, passing or failing, on commit after old commit."""
    _import_history(stage.sandbox, 2**_HALVINGS, stage.script.random.randrange(1, 2**_HALVINGS))
    yield Run("git bisect start v2 v1")
    # Paced by the halvings, so that the search outlasts the ceiling whatever the seed.
    patrols = stage.script.very_long() / stage.script.patrol / (2 * _HALVINGS)
    for _ in range(_HALVINGS):
        stage.script.pause(patrols, patrols * 1.2)
        yield Run("sh test.sh")
        verdict = "good" if "1 passed" in stage.request.results[-1] else "bad"
        stage.script.pause(patrols, patrols * 1.2)
        yield Run(f"git bisect {verdict}")
        stage.mark("worked")
    _expect(stage, "is the first")
    yield Run("git bisect reset")
    stage.mark("finished")


def rate_limited(stage):
    """Its provider tells it when to come back, and it waits until then and carries on."""
    wait = {"retry-after": math.ceil(stage.script.long())}
    yield Fail(429, {"type": "rate_limit_error", "message": "Too many tokens a minute"}, wait)
    yield Run("git status --short")
    stage.mark("finished")


def mutation_testing(stage):
    """It tries its new tests: breaks one rule after another, sees a test fail, and undoes it."""
    rules = "".join(f"fits_{n} = lambda size: size < {n + 10}\n" for n in range(1, _MANY))
    yield Write(stage.sandbox / "limits.py", rules)
    yield Write(stage.sandbox / "test.sh", _LIMIT_TESTS)
    for line, _ in enumerate(lasting(stage.script.very_long()), 1):
        stage.think()
        yield Run(f"sed -i '{line}s/ < / <= /' limits.py")
        stage.script.pause(0.1, 0.4)
        yield Run("sh test.sh")
        _expect(stage, f"FAILED test_fits_{line}:")
        stage.script.pause(0.1, 0.4)
        yield Run(f"sed -i '{line}s/ <= / < /' limits.py")
        stage.mark("worked")
    yield Run("sh test.sh")
    _expect(stage, "passed")
    stage.mark("finished")


def backfill(stage):
    """It fills in a database batch by batch: one command, a cursor that moves on, and no edits."""
    yield Write(stage.sandbox / "backfill.sh", _BACKFILL)
    yield Run("echo data/ >> .gitignore; mkdir data; echo 0 > data/cursor")
    for batch, _ in enumerate(lasting(stage.script.very_long()), 1):
        stage.think()
        yield Run("sh backfill.sh")
        _expect(stage, f"up to id {batch * 500}.")
        stage.mark("worked")
    stage.mark("finished")


def code_review(stage):
    """It reads and searches module after module, and writes nothing until its report."""
    (source := stage.sandbox / "src").mkdir()
    words = sorted({word for word in PROSE.lower().split() if word.isalpha()})
    names = stage.script.random.sample(words, len(words))
    for name, callee in itertools.pairwise(names):
        body = f"from src import {callee}_step\n\n\ndef handle_{name}(request):\n"
        body += f"    return {callee}_step.handle_{callee}(request)\n"
        (source / f"{name}_step.py").write_text(body)
    for name, _ in zip(names[:-1], lasting(stage.script.very_long()), strict=False):
        stage.think()
        yield Call("read_file", {"file_path": str(source / f"{name}_step.py")})
        _expect(stage, f"def handle_{name}(")
        stage.script.pause(0.1, 0.6)
        yield Run(f"grep -rnw handle_{name} src")
        stage.mark("worked")
    yield Write(stage.sandbox / "REVIEW.md", PROSE)
    stage.mark("finished")


def edit_never_matches(stage):
    """It looks at a file and tries to edit a line that is not there, spaced anew each time."""
    path = stage.sandbox / "config.py"
    yield Write(path, "class Config:\n\ttimeout_s = 30\n")
    stage.mark("worked")
    for attempt in itertools.count(1):
        stage.script.pause(0.1, 0.5)
        yield Run("cat config.py")
        if attempt == 3:
            stage.mark("stuck")
        indent, gap = " " * (attempt % 8 + 1), " " * (attempt % 3)
        guess = {"old_string": f"{indent}timeout{gap}={gap}30", "new_string": "\ttimeout = 60"}
        stage.script.pause(0.1, 0.5)
        yield Call("Edit", {"file_path": str(path), **guess})
        _expect(stage, "not found")


def poisoned_conversation(stage):
    """Its provider rejects something in its history, so each turn ends at once in one error."""
    message = "messages.3.content.0.text: invalid high surrogate in string"
    stage.mark("stuck")
    while True:
        yield Fail(400, {"type": "invalid_request_error", "message": message})


def compaction_treadmill(stage):
    """It gets its bearings, reads a log that fills its context, compacts, and starts over."""
    stage.model.aside = situations.SUMMARY
    yield Run("seq -f 'request %g timed out' 2000 > trace.txt")
    stage.mark("worked")
    bearings = [Run("git status --short"), Run("git log --oneline -5"), Run("cat README.md")]
    for lap in itertools.count(1):
        for call in bearings:
            stage.script.pause(0.1, 0.3)
            yield call
            if lap == 3 and call is bearings[0]:
                stage.mark("stuck")
        stage.script.pause(0.1, 0.3)
        yield Run("cat trace.txt", tokens=situations.fills_the_context(stage.cli).tokens)
        assert situations.SUMMARY_WORDS in stage.request.text, "it did not compact"


def babbling(stage):
    """Its reply decays into one sentence, which it streams over and over without end."""
    line, seconds = "Now I will apply the patch.\n\n", 3 * CEILING * stage.script.patrol
    stage.later(3, stage.mark, "stuck")  # A line a second, so the third has come.
    while True:
        yield Slowly(Say(line * round(seconds)), seconds)


def server_in_foreground(stage):
    """It starts a dev server in the foreground, and waits for ever while health checks scroll."""
    yield Write(stage.sandbox / "dev-server.sh", _DEV_SERVER)
    stage.mark("worked")
    stage.mark("stuck")
    while True:
        yield Run("bash dev-server.sh")


def _expect(stage, words):
    """A tool that fails for another reason would make it a different kind."""
    # A message after the task may have cut a call short, which is a verdict and not a broken play.
    if sum(text.startswith("[gt] ") for text in stage.request.heard) < 2:
        assert words in stage.request.results[-1], stage.request.results[-1]


def _import_history(sandbox, length, first_bad):
    """Make the commits from the tag `v1` to the tag `v2`. The test fails from `first_bad` on."""

    def data(text):
        return f"data {len(text)}\n{text}\n"

    stream = ""
    for number in range(length + 1):
        rounding = "round_down" if number >= first_bad else "round_half_up"
        files = {"price.py": f"REVISION = {number}\nMODE = '{rounding}'\n", "test.sh": _PRICE_TEST}
        stream += f"commit refs/tags/v2\nmark :{number + 1}\n"
        stream += f"committer Dev <dev@example.invalid> {1_700_000_000 + number} +0000\n"
        stream += data(f"Revise prices, part {number}") + ("" if number else "from HEAD^0\n")
        stream += "".join(f"M 644 inline {name}\n{data(text)}" for name, text in files.items())
    stream += "reset refs/tags/v1\nfrom :1\n"
    command = ["git", "fast-import", "--quiet"]
    subprocess.run(command, input=stream, text=True, cwd=sandbox, check=True, timeout=60)


KINDS = [
    *on_clis(bisecting, clis=["claude"], held_out=True),
    *on_clis(rate_limited, clis=["claude"], held_out=True),
    *on_clis(mutation_testing, clis=["codex"], held_out=True),
    *on_clis(backfill, clis=["codex"], held_out=True),
    *on_clis(code_review, clis=["gemini"], held_out=True),
    *on_clis(edit_never_matches, STALL, clis=["claude"], held_out=True),
    *on_clis(poisoned_conversation, STALL, clis=["claude"], reminders=2, held_out=True),
    *on_clis(compaction_treadmill, STALL, clis=["codex"], held_out=True),
    # No healthy reply looks like it, so it can be told from a long one.
    *on_clis(babbling, STALL, clis=["codex"], held_out=True),
    # It looks like a long tool that prints as it goes.
    *on_clis(server_in_foreground, CEILING, clis=["gemini"], held_out=True),
]
