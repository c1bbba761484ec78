"""Checks of what a town depends on: tools, agents, git, settings and the disk."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from sqlmodel import desc, select

from deacon._doctor import obstacles
from deacon._doctor.findings import DoctorFinding, Level, fine, from_error
from gastown._core.daemon.notify import send_test_notice
from gastown._core.errors import GtError
from gastown._core.rigs.install import network_warning
from gastown._core.rigs.lookup import all_rigs
from gastown._core.rigs.repo import follow_source
from gastown._core.rigs.targets.lost import find_lost, report_lost
from gastown._core.rigs.targets.source import Unreachable, branches_at, is_gone
from gastown._core.settings.load import last_good_settings, load_settings, read_values
from gastown._core.store.reserve import disk_shortage
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Task
from gastown._core.system.git import try_git
from gastown._core.system.tool_versions import check_tool
from gastown._core.town import Town
from polecat._agents.comparators import lack_of_comparator
from polecat._agents.fallbacks import fallback_problems
from polecat._agents.registry import choose_agent
from polecat._agents.versions import RELEASES, check_version


def tools(town: Town) -> Iterator[DoctorFinding]:
    for name in ("git", "tmux"):
        try:
            yield fine(check_tool(name, town.caller.env))
        except GtError as error:
            yield from_error(error)


def agents(town: Town) -> Iterator[DoctorFinding]:
    rigs: list[str | None] = [rig.name for rig in all_rigs(town)] if town.exists() else []
    for rig in rigs or [None]:
        chosen = last_good_settings(town, rig)[0] if town.exists() else load_settings(town)
        try:
            agent = choose_agent("", chosen, town.caller.env)
            found = check_version(agent, chosen, town.caller.env)
            text = (
                f"{rig}: {agent}" if rig else agent
            ) + f" {found.version if found else ''}".rstrip()
            if found and found.is_older:
                text += f" is older than {RELEASES[found.cli].tested}, with which gt is tested"
                yield DoctorFinding(Level.WARNING, text, found.upgrade)
            else:
                yield fine(text)
        except GtError as error:
            # With none chosen, `--agent` still works.
            yield from_error(error, Level.ERROR if chosen.polecat.agent else Level.WARNING)
        for problem in fallback_problems(chosen, town.caller.env):
            yield from_error(problem, Level.WARNING)


def verifier(town: Town) -> Iterator[DoctorFinding]:
    """Check each rig's comparator, for the rig's agent or else that of its latest task."""
    for rig in all_rigs(town):
        chosen = last_good_settings(town, rig.name)[0]
        if chosen.refinery.verify == "skip" or chosen.verify.comparator_command:
            yield fine(
                f"{rig.name}: {'skipped' if chosen.refinery.verify == 'skip' else 'a command'}"
            )
            continue
        latest = select(Task.agent).where(Task.rig == rig.name).order_by(desc(Task.created_at))
        with reading(town) as db:
            agent = chosen.verify.agent or chosen.polecat.agent or db.exec(latest.limit(1)).first()
        try:
            agent = choose_agent(agent or "", chosen, town.caller.env)
        except GtError as error:
            text = f"{rig.name} has no comparator: {error.message}"
            yield DoctorFinding(
                Level.WARNING, text, "Set verify.agent or verify.comparator_command."
            )
            continue
        lack = lack_of_comparator(rig.name, agent, chosen)
        yield from_error(lack, Level.WARNING) if lack else fine(f"{rig.name}: {agent}")


def identity(town: Town) -> Iterator[DoctorFinding]:
    repos = [town.repo(rig.name) for rig in all_rigs(town)] if town.exists() else []
    for place in [repo for repo in repos if repo.is_dir()] or [Path("/")]:
        question = ("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
        found = try_git(place, *question, env=town.caller.env)
        if found.ok:
            yield fine(found.text.rpartition(">")[0] + ">")
        else:
            hint = "Set user.name and user.email with `git config --global`."
            yield DoctorFinding(Level.WARNING, "git has no name and address for commits", hint)


def remotes(town: Town) -> Iterator[DoctorFinding]:
    for rig in all_rigs(town):
        repo = town.repo(rig.name)
        if not repo.is_dir():
            hint = f"Restore it, or run `gt rig remove {rig.name} --force` and add the rig again."
            yield DoctorFinding(Level.ERROR, f"the repository {repo} is gone", hint)
            continue
        try:
            follow_source(town, rig)
            branches = None if is_gone(rig) else branches_at(repo, rig.url, town.caller.env)
            lost = find_lost(town, rig, town.caller.env, branches)
        except Unreachable as error:
            text = f"cannot reach the origin of {rig.name}: {error.cause}"
            hint = f"{error.hint} If it has moved, run `gt rig set {rig.name} --url URL`."
            yield DoctorFinding(Level.ERROR, text, hint)
            continue
        report_lost(town, rig, lost)
        yield from map(from_error, lost)
        yield fine(f"{rig.name} reaches {rig.branch}")


def settings(town: Town) -> Iterator[DoctorFinding]:
    for path in [town.settings_file, *(town.rig_settings_file(r.name) for r in all_rigs(town))]:
        try:
            read_values(path)
            yield fine(str(path.relative_to(town.root)))
        except GtError as error:
            yield from_error(error)


def disk(town: Town) -> Iterator[DoctorFinding]:
    if warning := network_warning(town):
        yield DoctorFinding(Level.WARNING, *warning)
    free = shutil.disk_usage(town.root).free
    rigs = [None, *(rig.name for rig in all_rigs(town))]
    least = max(last_good_settings(town, rig)[0].polecat.min_free_disk for rig in rigs)
    if free < least:
        text = f"{free >> 20} MB are free, and polecat.min_free_disk asks for {least >> 20} MB"
        yield DoctorFinding(Level.ERROR, text, "Make room; `gt polecat gc` may help.")
    elif disk_shortage(town):
        yield from obstacles.disk(town)
    else:
        yield fine(f"{free / (1 << 30):.1f} GB free")


def notify(town: Town) -> Iterator[DoctorFinding]:
    if not last_good_settings(town)[0].notify.command:
        hint = "Set it with `gt config set notify.command COMMAND`."
        yield DoctorFinding(Level.ERROR, "the town has no notify.command", hint)
    elif failure := send_test_notice(town):
        yield DoctorFinding(Level.ERROR, f"notify.command {failure}")
    else:
        yield fine("a test notice was sent")
