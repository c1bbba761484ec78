"""`GT_SLOT`: a small number that no other live worktree in the town has."""

from itertools import count

from sqlmodel import col, select

from gastown._store.session import Db
from gastown._store.tables.polecats import LIVE, Polecat
from gastown._store.tables.rigs import Rig


def free_slot(db: Db) -> int:
    taken = set(db.exec(select(Polecat.slot).where(col(Polecat.phase).in_(LIVE))))
    taken.update(db.exec(select(Rig.slot)))
    return next(slot for slot in count() if slot not in taken)
