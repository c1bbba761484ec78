"""python -m tests.bench.scorecard.agents KIND SEED PATROL TRUTH_FILE"""

import signal
import sys

from tests.bench.scorecard.agents import healthy, unhealthy
from tests.bench.scorecard.agents.script import Script

kind, seed, patrol, truth = sys.argv[1:]
name = kind.replace("-", "_")
script = Script(seed, float(patrol), truth)
script.warm_up()
(getattr(healthy, name, None) or getattr(unhealthy, name))(script)
script.mark("finished")
signal.pause()
