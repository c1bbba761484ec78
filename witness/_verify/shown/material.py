"""Puts together all that the comparator is shown of a repository, within the size limit."""

import sys
from collections.abc import Sequence

from gastown._core.console.text import one_line
from gastown._core.errors import GtError
from gastown._core.settings.schema.verify import VerifySettings
from witness._verify.change.artifact import Artifact
from witness._verify.intent.phrases import broadens
from witness._verify.intent.principle import covered_files, named_files
from witness._verify.shown.chunks import Plan, add_full_texts, plan_parts
from witness._verify.shown.related import Related, find_related
from witness._verify.shown.tree import list_paths, size_of
from witness._verify.shown.withheld import (
    generated_among,
    generated_changes,
    holds_credential,
    instructs_agents,
)
from witness._verify.terms import Terms, terms_of

_SHORT_PATCH, _ALL_SHORT_PATCHES = 4 << 10, 16 << 10


def gather(
    artifact: Artifact, turns: Sequence[str], covered: Sequence[str], settings: VerifySettings
) -> tuple[Plan, Terms]:
    """Plan the comparator's calls. The `covered` files are a principle's, and must all be read.

    Of each call, the diff may take a half, related files a quarter, and the paths a tenth. The
    full text of the changed files gets what is left.
    """
    limit = max(settings.max_input, 1000) if settings.max_input else sys.maxsize
    named = named_files("\n".join(turns), artifact.entries)
    generated = generated_changes(artifact)
    terms = terms_of(turns, [each for each in artifact.changes if each.path not in generated])
    unsent = generated - _worth_sending(generated, named, artifact, limit // 10)
    unnamed = sorted(set(covered) - artifact.changed - set(named))
    secret = [path for path in unnamed if holds_credential(path, artifact.text(path))]
    readable = [path for path in covered if path not in secret]
    plan = plan_parts(
        artifact, covered=readable, unsent=unsent, room=limit // 2, calls=settings.max_calls
    )
    plan.skipped += [f"{path} was not read: it holds a credential" for path in secret]
    plan.tree = list_paths(artifact.entries, artifact.changed, limit // 10)
    # "Every skill file" asks for something in files that it does not name, at any scale.
    implied = [p for t in turns if broadens([t]) for p in covered_files(t, artifact.entries)]
    small = [path for path in named if artifact.entries[path].size <= limit // 8]
    try:
        related = find_related(
            artifact,
            terms,
            covered=[*implied, *named],
            shown={*covered, *small},
            room=limit // 4,
        )
    except GtError as error:
        related = Related()
        plan.skipped.append(f"the search for related files failed: {one_line(error.message, 200)}")
    if related.unsearched:
        plan.notes.append(f"Too many to search for related ones: {related.unsearched} files.")
    emptiest = min(plan.parts, key=lambda part: part.size)
    emptiest.related = related.files
    emptiest.size += size_of([*related.files, *related.files.values()])
    unchanged = [path for path in small if path not in artifact.changed]
    changed = [each.path for each in artifact.changes if not each.unread]
    texts = [path for path in unchanged if not instructs_agents(path)] + changed
    withheld = generated | generated_among(unchanged, artifact)
    texts = [path for path in texts if path not in withheld]
    add_full_texts(plan, texts, covered, artifact, limit - size_of(plan.tree))
    rule_files = {p for p in (*covered, *implied, *named) if instructs_agents(p)} - artifact.changed
    for title, paths in {
        "Generated, so compared by name only": sorted(unsent),
        "Unchanged, and shown as related": list(related.files),
        "No room for these related files": related.left_out,
        "Related, but not shown since they hold a credential": related.secret,
        "Instructions for agents, so not shown unless changed": sorted(rule_files),
    }.items():
        if paths:
            plan.notes.append(f"{title}: {one_line(', '.join(paths), 600)}")
    return plan, terms


def _worth_sending(
    generated: set[str], named: Sequence[str], artifact: Artifact, room: int
) -> set[str]:
    """Return the generated files whose patch is short, and so may have been written by hand.

    Those that the request is about, or that are new, are all sent. The rest share `room` bytes.
    """
    is_all = all(change.path in generated for change in artifact.changes)
    room, chosen = min(room, _ALL_SHORT_PATCHES), set()
    for change in sorted(artifact.changes, key=lambda each: len(each.patch)):
        if change.path not in generated or len(change.patch) > _SHORT_PATCH:
            continue
        is_subject = is_all or change.path in named or change.old_path not in artifact.base_entries
        room -= 0 if is_subject else len(change.patch)
        if is_subject or room >= 0:
            chosen.add(change.path)
    return chosen
