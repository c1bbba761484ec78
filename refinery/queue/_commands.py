"""`gt mq`."""

import click
from sqlmodel import col, select

from gastown._cli.options import rig_argument
from gastown._cli.output import json_option, report, table
from gastown._rigs import rigs_in_view
from gastown._store.session import reading
from gastown._store.tables.queue import OPEN, MergeRequest
from gastown._town import find_town
from polecat._requests import request_json


@click.command()
@rig_argument
@click.option("--all", "finished_too", is_flag=True, help="Finished requests too.")
@json_option
def mq_list(rig_name: str | None, finished_too: bool, as_json: bool) -> None:
    """List merge requests, in the order that they are taken.

    \b
      gt mq list --all
    """
    town = find_town()
    rigs = [rig.name for rig in rigs_in_view(town, rig_name)]
    query = select(MergeRequest).where(col(MergeRequest.rig).in_(rigs))
    if not finished_too:
        query = query.where(col(MergeRequest.status).in_(OPEN))
    with reading(town) as db:
        requests = db.exec(query.order_by("rig", "priority", "created_at")).all()
    rows = [(r.id, r.rig, r.task_id, r.worker, r.status, r.reason) for r in requests]
    headings = ("id", "rig", "task", "worker", "status", "why")
    listing = table(headings, rows, empty="No merge requests.")
    report(as_json, list(map(request_json, requests)), listing)
