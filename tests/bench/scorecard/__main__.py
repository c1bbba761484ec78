"""Runs the scorecard from a copy of the tree, so that an edit made meanwhile cannot reach it."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.bench.scorecard.options import parse_options
from tests.support.private_copy import SOURCE, PrivateCopy

options = parse_options(sys.argv[1:])
if options.cli_runs and not (SOURCE / ".agents/.installed").exists():
    sys.exit("cannot run the real CLIs: they are missing\nUse `make scorecard`, or --cli-runs 0.")
# Not under /tmp, which Codex treats specially.
folder = Path(tempfile.mkdtemp(prefix="gt-score-", dir="/var/tmp")).resolve()
copy = PrivateCopy(folder / "venv")
copy.install()
for part in ("tests/bench/scorecard", "tests/agents", "tests/support"):
    shutil.copytree(SOURCE / part, copy.packages / part)
(copy.packages / ".agents").symlink_to(SOURCE / ".agents")
os.chdir(folder)
module = "tests.bench.scorecard.run"
os.execv(copy.python, [copy.python, "-E", "-P", "-u", "-m", module, str(folder), *sys.argv[1:]])
