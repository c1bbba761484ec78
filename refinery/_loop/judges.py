"""Says which model will see the change, so that none is started unannounced."""

from contextlib import suppress

from gastown._core.errors import GtError
from refinery._loop.loop import Loop


def announce_judges(loop: Loop) -> None:
    """Name who decides the rules in words, and who verifies. Say it again only if it changes."""
    definition, setup, verify = loop.definition, loop.state.setup, loop.settings.verify
    rules = [*definition.judge.values(), *filter(None, [definition.exit])]
    sentences = [f"`{rule.text}`" for rule in rules if not (rule.decide or rule.for_person)]
    model = _model(loop)
    jobs = [f"judge {' and '.join(dict.fromkeys(sentences))}"] if sentences else []
    verified = {definition.verify_commit, definition.verify_forest} != {"skip"} or _is_gated(loop)
    has_comparator = setup.comparator_command or verify.comparator_command
    if model and verified and not has_comparator and (model != setup.agent or jobs):
        jobs.append("verify the changes")
    if jobs and model:
        text = f"The agent {model} will {', and '.join(jobs)}. verify.agent chooses another."
        loop.tell_once("judges", text)
    elif jobs:
        loop.tell_once("judges", f"No model is at hand, so you will be asked to {jobs[0]}.")
    if warning := unverified_landing(loop):
        loop.tell_once("judges", warning)


def unverified_landing(loop: Loop) -> str:
    """Return a warning if the merge queue will have no comparator for the loop's branch."""
    settings = loop.settings
    own = loop.caller.is_person and not settings.verify.agent
    command = settings.verify.comparator_command or (own and loop.state.setup.comparator_command)
    if command or not _is_gated(loop) or _model(loop):
        return ""
    fate = "is held" if settings.refinery.verify == "strict" else "goes on unverified"
    return (
        f"The merge queue has no comparator for this loop, so its branch {fate}."
        " Set verify.agent or verify.comparator_command."
    )


def _is_gated(loop: Loop) -> bool:
    return loop.state.setup.submit and loop.settings.refinery.verify != "skip"


def _model(loop: Loop) -> str:
    with suppress(GtError):
        return loop.workers.judging_agent(loop.caller.env)
    return ""
