"""Passes the conversation of a polecat that has been removed to a new one."""

import os
import time
from collections.abc import Mapping
from dataclasses import replace

from gastown._core.system.files import private_dir
from polecat._agents.clis.agent import transcripts
from polecat._agents.clis.base import Cli
from polecat._agents.clis.hooks import changing_signals, signals
from polecat._agents.clis.transcripts.index import load_record
from polecat._agents.clis.transcripts.inherited import save_inherited
from polecat._agents.interface import Workplace


def inherit(cli: Cli, earlier: Workplace, place: Workplace, env: Mapping[str, str]) -> bool:
    """Make the earlier conversation the one that a launch in `place` resumes, if the CLI has it."""
    record = load_record(earlier.state_dir)
    here = cli.name, str(cli.home(env)), str(place.sandbox)
    if record is None or (record.cli, record.home, record.sandbox) != here:
        return False
    found = transcripts(cli, earlier.state_dir, record)
    if not (os.path.exists(found.current(record)) and found.digest(record).steps):
        return False
    save_inherited(private_dir(place.state_dir), found.digests)
    if window := signals(earlier.state_dir).get("window"):
        with changing_signals(place.state_dir) as state:
            state["window"] = window
    replace(record, first_launch=time.time()).save(place.state_dir)
    return True
