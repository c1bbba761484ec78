"""Says which model will see the change, so that none is started unannounced."""

from contextlib import suppress

from gastown._core.errors import GtError
from refinery._loop.loop import Loop


def announce_judges(loop: Loop) -> None:
    """Name who decides the rules in words, and who verifies. Say it again only if it changes."""
    definition, setup, verify = loop.definition, loop.state.setup, loop.settings.verify
    rules = [*definition.judge.values(), *filter(None, [definition.exit])]
    sentences = [f"`{rule.text}`" for rule in rules if not (rule.decide or rule.for_person)]
    model = ""
    with suppress(GtError):
        model = loop.workers.judging_agent(loop.caller.env)
    jobs = [f"judge {' and '.join(dict.fromkeys(sentences))}"] if sentences else []
    verified = {definition.verify_commit, definition.verify_forest} != {"skip"}
    has_comparator = setup.comparator_command or verify.comparator_command
    if model and verified and not has_comparator and (model != setup.agent or jobs):
        jobs.append("verify the changes")
    if jobs and model:
        text = f"The agent {model} will {', and '.join(jobs)}. verify.agent chooses another."
        loop.tell_once("judges", text)
    elif jobs:
        loop.tell_once("judges", f"No model is at hand, so you will be asked to {jobs[0]}.")
