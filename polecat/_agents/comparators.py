"""Whether the verifier has anything to compare a rig's work with its tasks."""

from gastown._core.console.text import one_line
from gastown._core.errors import GtError
from gastown._core.settings.schema import Settings
from polecat._agents.registry import cli_options


def lack_of_comparator(rig: str, agent: str, settings: Settings) -> GtError | None:
    """Return why the queue could not verify what `agent` does, or None if it could or need not."""
    name = settings.verify.agent or agent
    if settings.refinery.verify == "skip" or settings.verify.comparator_command:
        return None
    if cli_options(name, settings) or cli_options(name.lower(), settings):
        return None
    fate = "is held" if settings.refinery.verify == "strict" else "is marked unverified"
    return GtError(
        f"{rig} has no comparator, since '{one_line(name, 40)}' is a plain command,"
        f" so its work {fate}",
        "Set verify.agent or verify.comparator_command, or set refinery.verify to skip.",
    )
