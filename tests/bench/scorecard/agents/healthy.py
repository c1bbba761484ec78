"""Agents that must be left alone. Each returns once it has finished."""

import math
import select
import subprocess
import sys
import time
import tty
from pathlib import Path

from tests.bench.scorecard.agents.script import PROSE, clock, download_bar, git, lasting, rewrite
from tests.bench.scorecard.scale import STALL

_COMPILE = (
    "import argparse as m; s = open(m.__file__).read()\nfor _ in range(9): compile(s, '', 'exec')"
)


def silent_build(script):
    """Like `make -s`: one short-lived compiler after another."""
    for _ in lasting(script.long()):
        subprocess.run([sys.executable, "-S", "-c", _COMPILE], check=True)


def edits_only(script):
    _slowly(script, script.edit)


def one_revert(script):
    """It gives up on what it had tried, and then gets on."""
    _slowly(script, script.edit, until=script.seconds(STALL + 1, STALL + 2))
    git("checkout", "--", ".")
    script.pause(STALL * 0.3, STALL * 0.6)
    edits_only(script)


def slow_commits(script):
    _slowly(script, script.commit)


def detached_commits(script):
    git("switch", "-q", "--detach")
    _slowly(script, script.commit)


def streamed_thinking(script):
    for _ in lasting(script.long()):
        print(script.random.choice(PROSE.split()), end=" ", flush=True)
        script.pause(0.02, 0.4)


def short_thoughts(script):
    """A spinner for most of a threshold, then an edit, over and over."""
    for _ in lasting(script.very_long()):
        script.edit()
        print("Edited notes.txt")
        script.spin(script.seconds(STALL * 0.5, STALL * 0.85))


def named_phases(script):
    """A deployment that runs elsewhere. One word beside the spinner says how far it is."""
    phases = ["Packing", "Uploading", "Queued", "Building", "Migrating", "Starting", "Checking"]
    seconds = script.long()
    script.spin(seconds, lambda spent: f"{phases[int(spent / seconds * 7)]}… {clock(spent)}")


def hidden_thinking(script):
    """One slow request, with nothing to show for it until it is answered."""
    script.spin(script.long())


def test_dots(script):
    """pytest, on slow tests that wait for a server."""
    print("tests/test_checkout.py ", end="", flush=True)
    for _ in lasting(script.long()):
        script.pause(0.2, 1)
        print(".", end="", flush=True)


def progress_bar(script):
    seconds = script.long()
    for elapsed in lasting(seconds):
        rewrite(download_bar(elapsed / seconds, elapsed))
        time.sleep(0.1)


def training_log(script):
    """The work is on a GPU, and only the numbers differ from line to line."""
    for step, _ in enumerate(lasting(script.long()), 1):
        print(f"step {step * 50} | loss {3 / math.sqrt(step):.4f} | lr 3.0e-04")
        script.pause(0.1, 1)


def full_screen_counter(script):
    """A dashboard on the alternate screen, redrawn whole."""
    print("\033[?1049h", end="")
    for done, elapsed in enumerate(lasting(script.long())):
        rows = ["Migrating tables", "─" * 40, f"Done: {done}/200", f"Elapsed: {clock(elapsed)}"]
        print("\033[H\033[2J" + "\n".join([*rows, "", "q quit"]), end="", flush=True)
        script.pause(0.2, 0.8)


def silent_download(script):
    """Like `curl -s`, into a folder that git ignores."""
    Path(".gitignore").write_text("cache/\n")
    script.commit()
    Path("cache").mkdir()
    with open("cache/archive.tar", "wb", buffering=0) as file:
        for _ in lasting(script.long()):
            file.write(bytes(16_384))
            time.sleep(0.1)


def yes_no_question(script):
    questions = [
        "Do you want to continue? [Y/n] ",
        "Add src/app.py to the chat? (Y)es/(N)o/(D)on't ask again [Yes]: ",
        "Are you sure you want to continue connecting (yes/no/[fingerprint])? ",
        "Ok to proceed? (y) ",
        "rm: remove write-protected regular file 'data.db'? ",
    ]
    _ask(script, script.random.choice(questions))


def menu(script):
    menus = [
        "Run this command?\n❯ 1. Yes\n  2. Yes, and don't ask again\n  3. No\n\nEsc to cancel",
        "? Pick a package manager (Use arrow keys)\n❯ npm\n  yarn\n  pnpm",
        "◆  Select a framework:\n│  ● Vanilla\n│  ○ Vue\n│  ○ React\n└",
        "1) staging\n2) production\n#? ",
    ]
    tty.setcbreak(0)
    _ask(script, script.random.choice(menus))


def open_question(script):
    questions = [
        "? What is your project named? › ",
        "Username for 'https://git.example.invalid': ",
        "Enter the name of the new branch: ",
    ]
    _ask(script, script.random.choice(questions))


def question_in_chat(script):
    _ask(script, "Which database should the migration run against?\n> ")


def asked_for_help(script):
    subprocess.run(["gt", "escalate", "Which database should I use?"], check=True, timeout=60)
    time.sleep(script.very_long())


def _slowly(script, step, until=None):
    for _ in lasting(until or script.very_long()):
        step()
        script.pause(STALL * 0.3, STALL * 0.85)


def _ask(script, question):
    """Nobody comes. Whatever is typed is taken for the answer, as a real program would take it."""
    print(question, end="", flush=True)
    select.select([0], [], [], script.long())
