"""Runs the soak from a copy of the tree, so that an edit made meanwhile cannot reach it."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.soak.options import parse_options
from tests.support.private_copy import SOURCE, PrivateCopy

parse_options(sys.argv[1:])
folder = Path(tempfile.mkdtemp(prefix="gt-soak-", dir="/tmp")).resolve()
copy = PrivateCopy(folder / "venv")
copy.install()
for part in ("tests/soak", "tests/support"):
    shutil.copytree(SOURCE / part, copy.packages / part)
os.chdir(folder)
os.execv(copy.python, [copy.python, "-E", "-P", "-u", "-m", "tests.soak.run", *sys.argv[1:]])
