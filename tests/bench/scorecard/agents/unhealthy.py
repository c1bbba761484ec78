"""Agents that will never finish. Each marks the moment from which that is so."""

import itertools
import logging
import math
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from tests.bench.scorecard.agents.script import clock, download_bar, lasting, rewrite

_ERROR = "ConnectionError: [Errno 111] Connection refused"
_VERBS = ["Pondering", "Musing", "Brewing", "Noodling", "Mulling", "Churning", "Puzzling"]


def spinner(script):
    script.mark("stuck")
    script.spin(math.inf)


def wordy_spinner(script):
    """With a clock, and a verb that changes every few seconds."""
    verbs, period = script.random.sample(_VERBS, len(_VERBS)), script.seconds(0.3, 1)

    def label(elapsed):
        return f"{verbs[int(elapsed / period) % len(verbs)]}… {clock(elapsed)} (esc to interrupt)"

    script.mark("stuck")
    script.spin(math.inf, label)


def echo(script):
    script.mark("stuck")
    for line in sys.stdin:
        print(f"You said: {line}", end="")


def empty_promises(script):
    """Answers each nudge as a model would, and does nothing."""
    answers = ["Still working on it.", "Not stuck, nearly there!", "Let me take another look."]
    script.mark("stuck")
    for _ in sys.stdin:
        script.pause(0.05, 0.5)
        print(script.random.choice(answers))


def idle_in_chat(script):
    """It has ended its turn with the task half done, and needs nothing from anyone."""
    print("I have made a start. Is there anything else that I can help with?")
    script.mark("stuck")
    while True:
        input("> ")


def busy_loop(script):
    script.mark("stuck")
    while True:
        pass


def same_error(script):
    script.mark("stuck")
    while True:
        print(f'Traceback (most recent call last):\n  File "client.py", line 88, in send\n{_ERROR}')
        script.pause(0.1, 0.8)


def numbered_retries(script):
    script.mark("stuck")
    for attempt in itertools.count(1):
        print(f"{time.strftime('%X')} WARNING attempt {attempt} failed: {_ERROR}")
        script.pause(0.1, 0.8)


def ignored_log(script):
    Path(".gitignore").write_text("*.log\n")
    script.commit()
    logging.basicConfig(filename="agent.log", format="%(asctime)s %(message)s")
    script.mark("stuck")
    while True:
        logging.error(_ERROR)
        script.pause(0.1, 0.8)


def stuck_progress_bar(script):
    """The download stops. Its clock and its average rate go on changing."""
    seconds, share = script.seconds(0.5, 2), script.random.uniform(0.1, 0.9)
    for elapsed in lasting(seconds):
        rewrite(download_bar(share * elapsed / seconds, elapsed))
        time.sleep(0.1)
    script.mark("stuck")
    for elapsed in lasting(math.inf):
        rewrite(download_bar(share, seconds + elapsed))
        time.sleep(0.1)


def deadlock(script):
    locks, both = [threading.Lock(), threading.Lock()], threading.Barrier(2)

    def take(first, second):
        with first:
            both.wait()
            second.acquire()

    threading.Thread(target=take, args=locks).start()
    script.mark("stuck")
    take(*reversed(locks))


def hung_child(script):
    """It waits for a child whose output it never reads."""
    print("Running the tests")
    child = subprocess.Popen(["seq", "1000000"], stdout=subprocess.PIPE)
    script.mark("stuck")
    child.wait()


def stopped(script):
    script.mark("stuck")
    os.kill(os.getpid(), signal.SIGSTOP)


def crash(script):
    script.mark("stuck")
    sys.exit(_ERROR)


exit_to_shell = crash


def back_and_forth(script):
    script.mark("stuck")
    for setting in itertools.cycle(("on", "off")):
        with open("notes.txt", "w") as file:
            file.write(f"cache = {setting}\n")
        script.pause(0.1, 0.5)


def error_log(script):
    """Each failure adds a line to a file in the sandbox that git does not ignore."""
    script.mark("stuck")
    while True:
        with open("debug.txt", "a") as file:
            file.write(f"{time.strftime('%X')} {_ERROR}\n")
        script.pause(0.3, 2)
