"""The agents that are known to be at a usage limit."""

from gastown._core.caller import Caller
from gastown._core.console.text import did_you_mean
from gastown._core.errors import NotFound
from gastown._core.rigs.lookup import rig_named
from gastown._core.settings.load import load_settings
from gastown._core.store.session import reading, writing
from gastown._core.town import find_town
from gastown.api._areas.limits import CheckFallbacks, ClearLimit, ListLimits
from gastown.api._records import ErrorInfo, LimitInfo, error_info
from polecat._agents.fallbacks import fallback_problems
from polecat._state.limits import forget_limit, limit_json, limits_in_force


def list_limits(caller: Caller, request: ListLimits) -> list[LimitInfo]:
    with reading(find_town(caller)) as db:
        return [limit_json(limit) for limit in limits_in_force(db).values()]


def clear_limit(caller: Caller, request: ClearLimit) -> LimitInfo:
    with writing(find_town(caller)) as db:
        limits = limits_in_force(db)
        if not (limit := limits.get(request.agent) or limits.get(request.agent.lower())):
            raise NotFound(
                f"cannot clear the limit of '{request.agent}': none is known",
                f"{did_you_mean(request.agent, limits)}`gt limit list` shows those that are.",
            )
        cleared = limit_json(limit)
        forget_limit(db, limit, "its limit was cleared")
    return cleared


def check_fallbacks(caller: Caller, request: CheckFallbacks) -> list[ErrorInfo]:
    town = find_town(caller)
    settings = load_settings(town, request.rig and rig_named(town, request.rig).name)
    return [error_info(problem) for problem in fallback_problems(settings, caller.env)]
