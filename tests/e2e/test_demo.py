"""`gt demo`, from a wheel installed outside the checkout."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import psutil
from hatchling.builders.wheel import WheelBuilder

from tests.support.cli import INSTALLED

PROJECT = Path(__file__).parents[2]


def left_behind(scratch):
    def is_ours(process):
        return (process.info["environ"] or {}).get("HOME", "").startswith(str(scratch))

    return [*scratch.iterdir(), *filter(is_ours, psutil.process_iter(["environ"]))]


def install_wheel(folder):
    """Into a new environment that borrows this one's libraries, but cannot see the checkout."""
    [wheel] = WheelBuilder(str(PROJECT)).build(directory=str(folder), versions=["standard"])
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
    [packages] = (folder / "env").glob("lib/*/site-packages")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(packages)
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    assert not (packages / "config").exists()
    return folder / "env/bin/python"


def test_the_demo_passes_from_a_wheel_and_leaves_nothing(tmp):
    python, scratch = install_wheel(tmp / "wheel"), tmp / "scratch"
    scratch.mkdir()
    (tmp / "witness.py").write_text("raise SystemExit('the wrong witness')")

    ran = subprocess.run(
        [python, "-P", "-m", "gastown", "demo", "--json"],
        env={**os.environ, "TMPDIR": str(scratch)},
        capture_output=True,
        text=True,
    )

    assert ran.returncode == 0, ran.stderr + ran.stdout
    assert len(json.loads(ran.stdout)["checks"]) == 9
    assert left_behind(scratch) == []


def test_an_interrupted_demo_leaves_nothing(tmp):
    scratch = tmp / "scratch"
    scratch.mkdir()
    env = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen([INSTALLED, "demo"], env=env, stdout=subprocess.PIPE, text=True) as demo:
        assert any("slung" in line for line in demo.stdout)
        assert left_behind(scratch)
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 1
    assert left_behind(scratch) == []
