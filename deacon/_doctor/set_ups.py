"""Shows what the cache of set-ups holds."""

from collections.abc import Iterator

from deacon._doctor.findings import DoctorFinding, fine
from gastown._core.town import Town
from polecat._warm.entries import cache_of, entries_in
from polecat._warm.spares import has_spare


def cache(town: Town) -> Iterator[DoctorFinding]:
    for rig in town.rig_names():
        for entry in entries_in(cache_of(town, rig)):
            manifest = entry.manifest
            if manifest.unfit:
                yield fine(f"{rig}: {manifest.kind} is not cached, since {manifest.unfit}")
            else:
                size = f"{manifest.size / (1 << 20):.0f} MB" + " and a spare" * has_spare(entry)
                yield fine(f"{rig}: {manifest.kind} as of {manifest.commit[:9]} ({size})")
