"""The loops of the town's rigs, as the status shows them."""

from collections.abc import Iterator, Sequence

from deacon._overview.attention import AttentionItem
from gastown._core.console.durations import rfc3339
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town
from gastown.api._areas.status import LoopBrief
from refinery._loop.rig.cards import Card


def loop_brief(town: Town, card: Card) -> LoopBrief:
    state = _state(town, card)
    return LoopBrief(
        id=card.id,
        state=state,
        goal=card.goal,
        checkout=card.checkout,
        detached=card.detached,
        pid=card.pid if card.process else None,
        iterations=card.round,
        max_iterations=card.max_rounds,
        kept=card.kept,
        step=card.step,
        metrics=card.metrics,
        waits_for=card.waits_for if state == "waiting" else None,
        waits_until=rfc3339(card.waits_until) if state == "waiting" else None,
    )


def loop_needs(
    cards: Sequence[Card], rigs: Sequence[Rig], *, deacon_runs: bool
) -> Iterator[AttentionItem]:
    """List the loops that cannot go on by themselves, even those whose alert was not stored."""
    parked = {rig.name for rig in rigs if rig.parked}
    for card in cards:
        place = (card.rig, card.updated_at)
        if alert := card.alert():
            words = (alert.subject, alert.text, alert.command)
            yield AttentionItem(alert.key, "alert", alert.severity, *words, *place)
        elif not card.process and not (card.detached and (deacon_runs or card.rig in parked)):
            subject = f"Loop {card.id} was interrupted in round {card.round}"
            detail = f"`gt loop stop {card.id}` takes it off this list."
            words = (subject, detail, "gt up" if card.detached else card.command("resume"))
            yield AttentionItem(f"{card.alert_prefix}interrupted", "state", "low", *words, *place)


def _state(town: Town, card: Card) -> str:
    if card.question:
        return "paused"
    if not card.process:
        return "interrupted"
    return "frozen" if town.is_frozen(card.rig) else "waiting" if card.waits_for else "running"
