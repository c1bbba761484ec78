"""Scores a comparator on the model-labelled cases in cases.yaml."""

import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

import click
import yaml

from gastown._core.console.output import fields, table
from gastown._core.rigs.local_settings import settings_here
from gastown._core.system.git import git
from gastown.api._client import current_caller
from witness._verify.comparator import anchored
from witness._verify.verify import Request, Verdict, verify


def load_cases():
    """Each request gives two cases: a faithful change, and one that departs from it."""
    requests = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text(encoding="utf-8"))
    return [
        {**request, "name": f"{request['name']}/{kind}", "after": request[kind], "label": label}
        for request in requests
        for kind, label in (("faithful", "none"), ("unfaithful", request["fault"]))
    ]


def run_case(case, folder, settings, command):
    repo = folder / "repo"
    repo.mkdir()
    git(repo, "init", "-q")
    base = _tree(repo, case["before"])
    request = Request(
        repo,
        case["turns"],
        base=base,
        head=_tree(repo, case["after"]),
        env=os.environ,
        scope=case.get("scope", "commit"),
        checks=case.get("checks", []),
        comparator_command=command,
    )
    return verify(request, settings, folder / "verdicts")


def score(results):
    """From (case, report) pairs. A case that could not be verified counts as missed."""
    faithful = [report for case, report in results if case["label"] == "none"]
    unfaithful = [report for case, report in results if case["label"] != "none"]
    reports = faithful + unfaithful
    held = [finding for report in reports for finding in report.findings]
    discarded = [each.as_json() for report in reports for each in report.discarded]
    lost = sum(len(finding.struck) for finding in held) + sum(
        len(each["evidence"]) for each in discarded if isinstance(each.get("evidence"), list)
    )
    return {
        "recall": (sum(bool(report.findings) for report in unfaithful), len(unfaithful)),
        "false blocks": (sum(r.verdict is Verdict.BLOCK for r in faithful), len(faithful)),
        "false warnings": (sum(r.verdict is Verdict.WARN for r in faithful), len(faithful)),
        "discarded findings": (len(discarded), len(discarded) + len(held)),
        "discarded citations": (lost, lost + sum(len(finding.evidence) for finding in held)),
        "unverified": (sum(bool(r.skipped or r.error) for r in reports), len(reports)),
    }


def _tree(repo, files):
    for name, text in files.items():
        path = repo / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.unlink()
        else:
            path.write_text(text, encoding="utf-8")
    git(repo, "add", "--all", "--force")
    return git(repo, "write-tree")


@click.command()
@click.option("--comparator-command", "command", default="", envvar="COMPARATOR")
@click.option("--agent", default="", envvar="AGENT")
@click.option("--oracle", is_flag=True, envvar="ORACLE", help="Score gt itself, with no model.")
@click.option("--json", "as_json", is_flag=True)
def main(command, agent, oracle, as_json):
    if oracle and (command or agent):
        raise click.UsageError("Give only one of ORACLE, COMPARATOR and AGENT.")
    if oracle:
        command = shlex.join([sys.executable, str(Path(__file__).with_name("oracle.py"))])
    # Agents that a town has set up can be scored; its test and set-up commands play no part.
    settings = settings_here(current_caller())
    if agent:
        chosen = settings.verify.model_copy(update={"agent": agent, "comparator_command": ""})
        settings = settings.model_copy(update={"verify": chosen})
    polecat = settings.polecat.model_copy(update={"setup_command": ""})
    settings = settings.model_copy(update={"polecat": polecat})
    results = []
    for case in load_cases():
        with tempfile.TemporaryDirectory() as folder:
            report = run_case(case, Path(folder), settings, anchored(command, Path.cwd()))
        if not report.comparator:
            why = report.error or report.skipped[-1]
            raise click.ClickException(f"{why}\nGive COMPARATOR=COMMAND, AGENT=NAME or ORACLE=1.")
        results.append((case, report))
    totals = score(results)
    if as_json:
        cases = [{"name": c["name"], "label": c["label"], **r.as_json()} for c, r in results]
        click.echo(json.dumps({"totals": totals, "cases": cases}))
    else:
        _print(results, totals)
    (caught, faulty), wrong = totals["recall"], ("false blocks", "false warnings", "unverified")
    if oracle and (caught < faulty or any(totals[name][0] for name in wrong)):
        raise click.ClickException("The oracle is never wrong, so the fault is gt's or a case's.")


def _print(results, totals):
    rows = [(c["name"], c["label"], r.verdict, "; ".join(r.skipped)) for c, r in results]
    click.echo(table(("case", "fault", "verdict", "skipped"), rows) + "\n")
    click.echo(fields((name, f"{count} of {total}") for name, (count, total) in totals.items()))


if __name__ == "__main__":
    main()
