"""`GT_SLOT`: a small number that no other live worktree in the town has."""

from contextlib import suppress
from itertools import count

from sqlmodel import col, select, union_all

from gastown._core.store.prepared import Prepared
from gastown._core.store.session import Db
from gastown._core.store.tables.polecats import LIVE, Polecat
from gastown._core.store.tables.rigs import Rig

_TAKEN = Prepared(
    union_all(select(Polecat.slot).where(col(Polecat.phase).in_(LIVE)), select(Rig.slot))
)


def free_slot(db: Db) -> int:
    taken = set(_TAKEN.values(db))
    for file in db.town.root.glob("*/tries/*.slot"):
        with suppress(OSError, ValueError):
            taken.add(int(file.read_text()))
    return next(slot for slot in count() if slot not in taken)
