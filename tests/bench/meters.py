"""Clocks. The product and its baselines are read by the same ones."""

import re
import subprocess
import time
from pathlib import Path

import psutil


def own_cpu(pid):
    """Seconds used by all threads of any process, to the nanosecond: `clock_getcpuclockid`."""
    return time.clock_gettime(~pid << 3 | 2)


def cpu(*pids):
    """With their children that have ended, which the kernel reports in steps of 10 ms."""
    children = (psutil.Process(pid).cpu_times() for pid in pids)
    return sum(map(own_cpu, pids)) + sum(t.children_user + t.children_system for t in children)


def resident_megabytes(pid):
    return psutil.Process(pid).memory_info().rss / 1e6


def peak_megabytes(pid):
    """The most that was resident at any instant of its life."""
    kibibytes = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(kibibytes) * 1024 / 1e6


def wall(action, *args):
    start = time.perf_counter()
    action(*args)
    return time.perf_counter() - start


def run(*argv, stdin=b""):
    """With no timeout, since `subprocess` would then poll for the exit, in steps that show."""
    done = subprocess.run(argv, input=stdin, capture_output=True)
    assert done.returncode == 0, f"{argv} failed: {done.stderr.decode()}"
    return done.stdout
