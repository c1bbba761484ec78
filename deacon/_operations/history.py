"""What has happened: the event log, and the story of one task or polecat."""

from deacon._overview.feed import EventFilter, event_json, find_events
from deacon._overview.history import find_story
from deacon._overview.outcomes import summarize
from deacon._overview.status import take_snapshot
from gastown._core.caller import Caller
from gastown._core.errors import GtError
from gastown._core.rigs.lookup import rig_named
from gastown._core.store.session import reading
from gastown._core.town import find_town
from gastown.api._areas.history import Feed, ReadFeed, Story, TellStory
from polecat._state.tasks import find_task


def tell_story(caller: Caller, request: TellStory) -> Story:
    return find_story(find_town(caller), request.subject, request.rig)


def read_feed(caller: Caller, request: ReadFeed) -> Feed:
    town = find_town(caller)
    if request.limit < 0:
        raise GtError(f"cannot list the last {request.limit} events", "Give 0 or more.")
    prefix, _, name = (request.polecat or "").lower().replace("/polecats/", "/").rpartition("/")
    rig = rig_named(town, named).name if (named := prefix or request.rig) else None
    kinds = [word.lower().replace(" ", "_").replace("-", "_") for word in request.kinds]
    needs = take_snapshot(town, rig).needs if request.summarize else []
    with reading(town) as db:
        task = find_task(db, request.task).id if request.task else None
        wanted = EventFilter(rig, name, task, kinds, request.since, request.routine)
        events = find_events(db, wanted, after=request.after, limit=request.limit)
        summary = summarize(db, wanted, needs) if request.summarize else None
    return Feed(events=[event_json(event) for event in events], summary=summary)
