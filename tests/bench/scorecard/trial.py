"""One run: an agent alone under a real Witness, and a record of what each of them did."""

import os
import shlex
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from gastown._core.store.session import close_databases
from gastown._core.store.tables.ledger import Event
from gastown._core.system.removal import remove_tree
from tests.agents.homes import log_in
from tests.agents.model import Model
from tests.agents.situations import NO_DIALOGS
from tests.bench.scorecard import scale
from tests.bench.scorecard.agents.script import Script
from tests.bench.scorecard.kinds import KINDS
from tests.bench.scorecard.stage import Stage
from tests.support.cli import gt
from tests.support.isolation import end_processes_of, private_environment
from tests.support.private_copy import SOURCE
from tests.support.town import TestTown

_SAMPLE = 0.1
_LONGEST_START = 120
_PATIENCE = scale.CEILING + scale.LADDER + 3
"""Patrols from a fault until its agent counts as never removed."""


@dataclass
class Trial:
    """Times are wall times."""

    kind: str
    seed: str
    began: float = 0.0
    ended: float = 0.0
    truth: dict[str, float] = field(default_factory=dict)
    """The latest time of each of the script's marks."""
    output: list[float] = field(default_factory=list)
    commits: list[float] = field(default_factory=list)
    events: list[tuple[float, str, str]] = field(default_factory=list)
    lag: float = 0.0
    """The longest that the machine kept this observer waiting."""
    screen: str = ""


@contextmanager
def watched_town(folder, patrol):
    """With a Witness but no Deacon, and no second chance: a run is one agent's life."""
    folder.mkdir()
    with mock.patch.dict(os.environ, private_environment(folder), clear=True):
        try:
            town = TestTown(folder)
            town.set(**scale.settings(patrol), witness__max_restarts=0, deacon__max_attempts=1)
            gt("witness", "start", town.rig)
            yield town
        finally:
            end_processes_of(folder / "home")
            close_databases()
            remove_tree(folder)


def run_script(town, trial, patrol):
    truth = town.folder / f"truth-{trial.seed}"
    words = [sys.executable, "-S", "-m", "tests.bench.scorecard.agents"]
    words = ["env", f"PYTHONPATH={SOURCE}", *words, trial.kind, trial.seed, str(patrol), str(truth)]
    slung = _sling(town, KINDS[trial.kind].command.format(shlex.join(words)))
    _watch(town, slung, trial, truth, patrol)


def run_cli(town, trial, patrol):
    """A CLI starts no faster for a smaller threshold, so the run begins after its first command."""
    kind, truth = KINDS[trial.kind], town.folder / "truth"
    town.set(witness__stall_threshold="15m", witness__busy_ceiling="1h", **kind.settings)
    if kind.cli not in NO_DIALOGS:
        town.set(**{f"agents__{kind.cli}__bypass_permissions": "true"})
    with closing(Model()) as model:
        os.environ.update(log_in(town.home, model.url))
        stage = Stage(kind.cli, model, Script(trial.seed, patrol, truth), town)
        stage.direct(kind.play)
        stage.slung.update(_sling(town, stage.agent))
        assert stage.started.wait(_LONGEST_START), "the CLI never ran its first command"
        town.set(**scale.settings(patrol) | kind.settings)
        _watch(town, stage.slung, trial, truth, patrol)
        assert not stage.error, stage.error


def _sling(town, agent):
    return gt("sling", "Do the task", "--agent", agent, "--no-boot", "--json").json


def _watch(town, slung, trial, truth, patrol):
    name, log = slung["name"], town.folder / f"output-{trial.seed}"
    pane, sandbox = f"={town.rig}/{name}:", Path(slung["clone_path"])
    piped = town.tmux("pipe-pane", "-t", pane, f"exec cat > {shlex.quote(str(log))}")
    assert piped.ok or _marks(truth), piped.stderr
    branch = town.town.polecat_repo(town.rig, slung["name"]) / "refs/heads" / slung["branch"]
    trial.began = trial.ended = time.time()
    while sandbox.exists() and not _is_over(trial, patrol):
        time.sleep(_SAMPLE)
        _note_change(log, trial.output)
        _note_change(branch, trial.commits)
        trial.truth, now = _marks(truth), time.time()
        trial.lag, trial.ended = max(trial.lag, now - trial.ended - _SAMPLE), now
    events = town.rows(Event, Event.task_id == slung["issue"])
    trial.events = [(event.at, event.kind, event.reason) for event in events]
    trial.screen = town.tmux("capture-pane", "-p", "-t", pane).text
    if not any(event.kind == "removing" for event in events):
        gt("polecat", "nuke", name, "--force", expect=None)
    town.wait_gone(name)


def _is_over(trial, patrol):
    if "cured" in trial.truth:
        return True
    if "stuck" in trial.truth:
        return trial.ended > trial.truth["stuck"] + _PATIENCE * patrol
    assert trial.ended < trial.began + 3 * _PATIENCE * patrol + 60, (
        "the script never got to its end"
    )
    return "finished" in trial.truth


def _note_change(path, times):
    try:
        changed = path.stat().st_mtime
    except FileNotFoundError:
        return
    if changed not in times[-1:]:
        times.append(changed)


def _marks(truth):
    lines = truth.read_text().splitlines() if truth.exists() else []
    return {what: float(at) for what, at in map(str.split, lines)}
