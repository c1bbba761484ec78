"""Checking a change against the person's words, and reading the verdicts that were kept.

With no town, nothing here may load the database library, since git hooks run it on every push.
"""

import random
from collections.abc import Sequence
from typing import Any, cast

from gastown._core.caller import Caller
from gastown._core.errors import GtError, NotFound
from gastown._core.rigs.local_settings import settings_here
from gastown._core.system.files import shipped
from gastown.api._areas.verify import (
    RECIPES,
    SCOPES,
    VERDICTS,
    KeptVerdict,
    ListVerdicts,
    SampleVerdicts,
    ShownVerdict,
    ShowRecipe,
    ShowVerdict,
    VerdictInfo,
    Verification,
    Verify,
)
from polecat._agents.registry import cli_options
from witness._verify import verify as verifier
from witness._verify.comparator import anchored
from witness._verify.report import Report, Scope, Status, render
from witness._verify.subject import find_subject, verdict_folders
from witness._verify.verdict_log import kept_verdicts


def verify(caller: Caller, request: Verify) -> Verification:
    _check_choice("scope", request.scope, SCOPES)
    if request.staged and request.head:
        raise GtError("cannot verify both the staged changes and a commit", "Name one.")
    if request.polecat and request.transcript:
        raise GtError("cannot take the turns from both a polecat and a transcript", "Name one.")
    try:
        subject = find_subject(caller, request.turns, request.transcript, request.polecat)
    except GtError as error:
        refusal = Report(request.scope or Scope.COMMIT, status=Status.BLOCKED, error=str(error))
        return _verification(refusal)
    settings = subject.settings or settings_here(caller)
    if request.agent:  # It outranks both of the settings that name a comparator.
        override = {"agent": request.agent, "comparator_command": ""}
        chosen = settings.verify.model_copy(update=override)
        settings = settings.model_copy(update={"verify": chosen})
    usual_scope = Scope.PRINCIPLE_COVERAGE if request.principle else settings.verify.scope
    question = verifier.Request(
        subject.checkout,
        subject.turns,
        base=subject.base if request.base is None else request.base,
        head=request.head or subject.head,
        staged=request.staged,
        scope=request.scope or usual_scope,
        principle=request.principle,
        checks=request.checks,
        agent=subject.agent if cli_options(subject.agent, settings) else "",
        comparator_command=anchored(request.comparator_command, caller.folder),
        env=caller.env,
        label=subject.label,
    )
    report = verifier.verify(question, settings, subject.verdicts)
    if subject.rig:
        from witness._verify.rig_records import tell_rig

        is_own = not (request.agent or request.comparator_command)
        tell_rig(*subject.rig, subject.task_id, report, is_own=is_own)
    return _verification(report)


def show_recipe(caller: Caller, request: ShowRecipe) -> str:
    _check_choice("recipe", request.name, RECIPES)
    return shipped(f"hooks/{request.name}").read_text(encoding="utf-8").rstrip()


def list_verdicts(caller: Caller, request: ListVerdicts) -> list[KeptVerdict]:
    return cast(list[KeptVerdict], _kept(caller, request.verdict, request.discarded))


def sample_verdicts(caller: Caller, request: SampleVerdicts) -> list[ShownVerdict]:
    if request.count < 1:
        raise GtError(f"cannot draw {request.count} verdicts", "Ask for at least 1.")
    records = _kept(caller, request.verdict, request.discarded)
    return list(map(_shown, random.sample(records, min(request.count, len(records)))))


def show_verdict(caller: Caller, request: ShowVerdict) -> ShownVerdict:
    for record in _kept(caller):
        if record["id"] == request.id.lower():
            return _shown(record)
    raise NotFound(f"there is no verdict '{request.id}'", "`gt witness verdicts` lists them.")


def _kept(
    caller: Caller, verdict: str | None = None, discarded: bool = False
) -> list[dict[str, Any]]:
    _check_choice("verdict", verdict, VERDICTS)
    records, damaged = kept_verdicts(verdict_folders(caller))
    for file in damaged:
        caller.listener.warn(f"gt: cannot read {file}; it is left out")
    return [
        record
        for record in records
        if verdict in (None, record["verdict"]) and (record["discarded"] or not discarded)
    ]


def _check_choice(what: str, given: str | None, choices: Sequence[str]) -> None:
    if given is not None and given not in choices:
        raise GtError(f"cannot use '{given}' as a {what}", f"Use {', '.join(choices)}.")


def _verification(report: Report) -> Verification:
    return Verification(verdict=cast(VerdictInfo, report.as_json()), text=report.render())


def _shown(record: dict[str, Any]) -> ShownVerdict:
    return ShownVerdict(verdict=cast(KeptVerdict, record), text=render(record))
