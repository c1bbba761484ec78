"""How a command calls an operation."""

from gastown._core.console.output import say, warn
from gastown.api._client import Client, Listener
from gastown.api._operation import Operation, Result


class Terminal(Listener):
    """Prints what an operation reports as it runs."""

    def __init__(self, as_json: bool = False) -> None:
        self._as_json = as_json

    def say(self, text: str) -> None:
        # With --json, standard output holds one JSON value and nothing else.
        (warn if self._as_json else say)(text)

    def warn(self, text: str) -> None:
        warn(text)

    def show_output(self, line: str) -> None:
        warn(line)


def call(request: Operation[Result], *, as_json: bool = False) -> Result:
    """Run an operation and return its result.

    With `as_json`, the steps that it reports go to standard error.
    """
    return Client(listener=Terminal(as_json)).call(request)
