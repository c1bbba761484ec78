"""What every scripted agent has: seeded timing, ordinary work, and its own account of itself."""

import itertools
import random
import subprocess
import time
from pathlib import Path

from tests.bench.scorecard.scale import CEILING, LADDER, STALL

PROSE = """The handler reads the session before it checks the token, so an expired login gets as far
as the database. Moving the check up would mend that, but two callers rely on the order. One option
is a wrapper, another is to pass the clock in. Tests cover neither path, which explains why nobody
noticed. First find every caller, then decide whether the cache needs to change as well."""
_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Script:
    """Lengths of time are in patrols. An animation keeps its real frame rate."""

    def __init__(self, seed, patrol, truth):
        self.random, self.patrol, self._truth = random.Random(seed), patrol, Path(truth)
        self._edits = itertools.count(1)

    def mark(self, what):
        """`worked`, `stuck`, `cured` or `finished`, in a file outside the sandbox."""
        with self._truth.open("a") as file:
            file.write(f"{what} {time.time()}\n")

    def seconds(self, least, most):
        return self.random.uniform(least, most) * self.patrol

    def pause(self, least, most):
        time.sleep(self.seconds(least, most))

    def long(self):
        """Seconds enough to be removed in, if taken for stalled, but short of `busy_ceiling`."""
        return self.seconds(STALL + LADDER + 1, CEILING - 3.5)

    def very_long(self):
        """Seconds past `busy_ceiling`."""
        return self.seconds(CEILING + 1.5, CEILING + 3)

    def edit(self):
        with open("notes.txt", "a") as file:
            file.write(f"entry {next(self._edits)}\n")
        self.mark("worked")

    def commit(self):
        self.edit()
        git("add", "--all")
        git("commit", "-qm", "Extend the notes")
        self.mark("worked")

    def narrate(self):
        print(" ".join(self.random.sample(PROSE.split(), 7)).capitalize())

    def compute(self):
        for _ in lasting(self.seconds(0.1, 0.3)):
            sum(range(10_000))

    def warm_up(self):
        """Ordinary work, of which any sort may come last. Half of the runs fill the screen."""
        for number in range(self.random.choice([3, 80])):
            print(f"Read src/module_{number}.py")
        steps = [self.edit, self.commit, self.narrate, self.compute]
        for step in self.random.sample(steps, len(steps)):
            self.pause(0.2, 0.6)
            step()

    def spin(self, seconds, label=lambda elapsed: f"Thinking… ({elapsed:.0f}s)"):
        for frame, elapsed in zip(itertools.cycle(_FRAMES), lasting(seconds)):
            rewrite(f"{frame} {label(elapsed)}")
            time.sleep(0.1)
        rewrite("")


def lasting(seconds):
    """Yields the time elapsed, until it is up."""
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        yield elapsed


def rewrite(line):
    print(f"\r{line}\033[K", end="", flush=True)


def download_bar(share, elapsed):
    """As tqdm draws it."""
    bar = f"{share:4.0%}|{'█' * int(share * 30):30}|"
    rate = share * 840 / max(elapsed, 1)
    return f"weights.bin: {bar} {share * 840:.0f}M/840M [{clock(elapsed)}, {rate:.1f}MB/s]"


def clock(seconds):
    return f"{int(seconds) // 60:02}:{int(seconds) % 60:02}"


def git(*args):
    subprocess.run(["git", *args], check=True, timeout=60)
