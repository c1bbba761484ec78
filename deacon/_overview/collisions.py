"""The conflicts that the Witness last found among a rig's running polecats."""

from collections.abc import Sequence

from sqlmodel import select

from gastown._core.store.session import Db
from gastown._core.store.tables.collisions import Collision
from gastown._core.store.tables.polecats import Phase
from gastown.api._areas.status import CollisionInfo
from witness._patrol.cases import Case


def collisions_of(db: Db, rig: str, cases: Sequence[Case]) -> list[CollisionInfo]:
    running = (case.polecat for case in cases if case.polecat.phase == Phase.RUNNING)
    names = {polecat.id: polecat.name for polecat in running}
    found = []
    for row in db.exec(select(Collision).where(Collision.rig == rig)) if names else ():
        ids = list(filter(None, [row.spawn_id, row.other_spawn_id]))
        if all(each in names for each in ids):
            polecats = sorted(names[each] for each in ids)
            found.append(CollisionInfo(polecats=polecats, target=row.target, files=row.files))
    return sorted(found, key=lambda each: (len(each["polecats"]), each["polecats"]))
