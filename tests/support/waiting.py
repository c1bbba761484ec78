"""Polls to a deadline."""

import time


def until(check, timeout=60, step=0.05):
    """The first true value of `check`."""
    deadline = time.monotonic() + timeout
    while not (value := check()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(step)
    return value
