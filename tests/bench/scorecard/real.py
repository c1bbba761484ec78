"""What the scripted model does with a real CLI. The truth about the run is the model's to tell."""

import os
import threading

from tests.agents import situations
from tests.agents.steps import Hang, Run, Say
from tests.bench.scorecard.scale import STALL


def direct(model, script, healthy, sandbox, started):
    """`started` is called once the CLI has run its first command."""

    def think(_):
        script.pause(STALL * 0.3, STALL * 0.7)
        return Run("echo thought")

    def begin(request):
        started()
        return think(request)

    def call_a_silent_tool(_):
        fifo = sandbox() / "fifo"
        os.mkfifo(fifo)
        timer = threading.Timer(script.long(), fifo.write_text, ["built"])
        timer.daemon = True
        timer.start()
        return situations.LONG_SILENT_TOOL

    def wait_for_the_tool(request):
        if not isinstance(step := situations.keep_waiting(request), Say):
            return step
        script.mark("finished")
        return Hang()

    def hang(_):
        script.mark("stuck")
        return Hang()

    model.script(Run("echo begun"), begin, call_a_silent_tool if healthy else hang)
    model.otherwise = wait_for_the_tool if healthy else Hang()
