"""The tokens that agents have used, and an estimate of their price."""

from collections import defaultdict
from collections.abc import Sequence

from sqlmodel import func, select

from gastown._core.caller import Caller
from gastown._core.console.quoting import title_of
from gastown._core.rigs.lookup import rigs_in_view
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.spending import Spender
from gastown._core.town import find_town
from gastown.api._areas.costs import (
    CostsInfo,
    LoopCost,
    PolecatCost,
    RigCost,
    ShowCosts,
    TaskCost,
    TokenCounts,
    VerifierCost,
)
from polecat._agents.interface import Tokens, total_of
from polecat._agents.prices import estimate
from polecat._lifecycle.costs import Cost, costs_of
from polecat._state.spending import spending_of


def show_costs(caller: Caller, request: ShowCosts) -> CostsInfo:
    town = find_town(caller)
    found = CostsInfo(polecats=[], tasks=[], verifier=[], loops=[], rigs=[], total=_counts([]))
    by_task: dict[tuple[str, str], list[Tokens | None]] = defaultdict(list)
    by_rig: dict[str, list[Tokens | None]] = defaultdict(list)
    with reading(town) as db:
        starts = db.exec(select(Task.id, func.substr(Task.text, 1, 2000)))
        titles = defaultdict(str, {task_id: title_of(start) for task_id, start in starts})
    for rig in rigs_in_view(town, request.rig):
        for cost in costs_of(town, rig):
            found["polecats"].append(_polecat_cost(cost, titles[cost.polecat.task_id]))
            by_task[rig.name, cost.polecat.task_id].append(cost.tokens)
            by_rig[rig.name].append(cost.tokens)
        for row in spending_of(town, rig.name):
            tokens = Tokens(**row.tokens)
            counts = _counts([tokens])
            by_rig[rig.name].append(tokens)
            if row.spender == Spender.LOOP:
                found["loops"].append(LoopCost(rig=rig.name, loop=row.subject, **counts))
                continue
            found["verifier"].append(
                VerifierCost(rig=rig.name, issue=row.subject or None, **counts)
            )
            if row.subject:
                by_task[rig.name, row.subject].append(tokens)
    found["tasks"] = [
        TaskCost(rig=name, issue=task_id, title=titles[task_id], **_counts(spent))
        for (name, task_id), spent in by_task.items()
    ]
    found["rigs"] = [RigCost(rig=name, **_counts(spent)) for name, spent in by_rig.items()]
    found["total"] = _counts([tokens for spent in by_rig.values() for tokens in spent])
    return found


def _polecat_cost(cost: Cost, title: str) -> PolecatCost:
    polecat = cost.polecat
    return PolecatCost(
        rig=polecat.rig,
        name=polecat.name,
        issue=polecat.task_id,
        title=title,
        agent=polecat.agent,
        **_counts([cost.tokens]),
    )


def _counts(spent: Sequence[Tokens | None]) -> TokenCounts:
    tokens = total_of(spent)
    if tokens is None:
        return TokenCounts(
            input=None,
            output=None,
            cache_read=None,
            cache_write=None,
            total=None,
            estimated_usd=None,
            unpriced_tokens=None,
            unpriced_models=[],
        )
    price = estimate(tokens)
    return TokenCounts(
        input=tokens.input,
        output=tokens.output,
        cache_read=tokens.cache_read,
        cache_write=tokens.cache_write,
        total=tokens.total,
        estimated_usd=price.usd,
        unpriced_tokens=price.unpriced_tokens,
        unpriced_models=price.unpriced_models,
    )
