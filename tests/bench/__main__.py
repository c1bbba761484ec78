"""`make bench`: prints the table, and exits 1 if a goal is missed."""

import compileall
import importlib.util
import os
import platform
import re
import signal
import sqlite3
import sys
import time
import traceback
from pathlib import Path

import click
import psutil

from tests.bench import commands, daemons, lives, patrols, steps
from tests.bench.figures import Failure, table
from tests.bench.fleet import FILES, mixed_fleet
from tests.bench.mail import mail_rate
from tests.bench.meters import run
from tests.bench.waits import waits
from tests.bench.workshop import PROJECTS

ROWS = (
    *("patrol", "stalls", "history", "edits", "quick", "reads", "reports"),
    *("restart", "cleanup", "isolation", "swarm", "mail", "footprint", "profile"),
    *PROJECTS,
)
_PACKAGES = ("gastown", "polecat", "witness", "refinery", "deacon")
_TABLES = {
    name: re.compile(rf"(?s)(?<=<!-- {name} -->\n).*(?=<!-- /{name} -->)")
    for name in ("waits", "bench")
}


def _list_of(kind):
    return lambda context, option, text: [
        kind.convert(word.strip(), option, context) for word in text.split(",")
    ]


@click.command(context_settings={"show_default": True})
@click.option("--rows", default=", ".join(ROWS), callback=_list_of(click.Choice(ROWS)))
@click.option("--sizes", default="10,100,500", callback=_list_of(click.IntRange(10)))
@click.option("--repeats", default=5, type=click.IntRange(1), help="Samples for each figure.")
@click.option("--patrols", "count", default=1000, type=click.IntRange(1), help="For `footprint`.")
@click.option(
    "--write",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="Also put the result between the `waits` and `bench` comments of this page.",
)
def main(rows, sizes, repeats, count, write):
    """Measure gt against baselines in the same run. Rows and sizes are lists with commas."""
    if sys.platform != "linux":
        raise click.ClickException("the benchmarks read Linux's process table and CPU clocks")
    for name, place in _TABLES.items():
        if write and not place.search(write.read_text()):
            raise click.ClickException(f"{write} has no <!-- {name} --> and <!-- /{name} --> lines")
    if "stalls" in rows and max(sizes) < 100:
        raise click.ClickException("the row `stalls` needs a size of 100 or more; leave it out")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that no fleet is left behind.
    _cache_bytecode()
    machine, start, found = _machine(), time.monotonic(), []
    for name, row in _measure(set(rows), sorted(set(sizes)), repeats, count):
        click.echo(f"{time.monotonic() - start:4.0f} s  {'  '.join(row.cells())}", err=True)
        found.append((name, row))
    found.sort(key=lambda pair: ROWS.index(pair[0]))
    for title, place in _TABLES.items():
        if chosen := [row for name, row in found if (name in PROJECTS) == (title == "waits")]:
            report = f"{machine}\n\n{table(chosen)}\n"
            click.echo(report)
            if write:
                write.write_text(place.sub(lambda _, new=report: new, write.read_text()))
    sys.exit(1 if any(row.missed for _, row in found) else 0)


def _measure(wanted, sizes, repeats, count):
    """One fleet at a time, since each would lengthen the process table of another."""
    usual, largest = min(sizes, key=lambda size: abs(size - 100)), sizes[-1]
    for tool in filter(wanted.__contains__, PROJECTS):
        yield from _rows_of(tool, waits(tool, repeats))
    if "mail" in wanted:
        yield from _rows_of("mail", mail_rate(repeats))
    if "swarm" in wanted:
        yield from _rows_of("swarm", lives.swarm(usual, repeats))
    for size in [size for size in sizes if size <= 100 and "reads" in wanted]:
        with mixed_fleet(size) as fleet:  # Of its own, since the other rows want no Deacon.
            yield from _rows_of("reads", commands.reads(fleet, repeats))
    if "stalls" in wanted:
        with mixed_fleet(largest // 10, _files_for(largest)) as fleet:
            at_a_tenth = patrols.with_stalls(fleet, repeats)
    # With the sizes that each is for. Those that leave most behind come last.
    on_a_fleet = (
        ("patrol", sizes, lambda fleet: patrols.healthy(fleet, repeats)),
        ("profile", [largest], lambda fleet: steps.profile(fleet, repeats)),
        ("reports", [usual], lambda fleet: commands.reports(fleet, repeats)),
        ("quick", [usual], lambda fleet: commands.quick_commands(fleet, repeats)),
        ("stalls", [largest], lambda fleet: patrols.growth(fleet, repeats, at_a_tenth)),
        ("edits", [usual], lambda fleet: patrols.editing_only(fleet, repeats)),
        ("cleanup", [usual], lambda fleet: lives.cleanup(fleet, repeats)),
        ("isolation", [usual], lambda fleet: lives.isolation(fleet, repeats)),
        ("history", [usual], lambda fleet: patrols.with_history(fleet, repeats)),
        ("footprint", [largest], lambda fleet: daemons.footprint(fleet, count)),
        ("restart", sizes[:1], lambda fleet: daemons.restart(fleet, repeats)),
    )
    for size in sizes:
        if due := [(name, rows) for name, at, rows in on_a_fleet if name in wanted and size in at]:
            with mixed_fleet(size, _files_for(size)) as fleet:
                for name, rows in due:
                    yield from _rows_of(name, rows(fleet))


def _files_for(size):
    """A healthy patrol reads none of them, and 500 full checkouts take minutes to delete."""
    return FILES if size <= 100 else FILES // 20


def _rows_of(name, rows):
    try:
        for row in rows:
            yield name, row
    except Exception:
        traceback.print_exc()
        yield name, Failure(f"`{name}`")


def _cache_bytecode():
    """As an install does, whatever PYTHONDONTWRITEBYTECODE says."""
    for package in _PACKAGES:
        compileall.compile_dir(Path(importlib.util.find_spec(package).origin).parent, quiet=1)


def _machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    git, tmux = run("git", "--version").split()[2].decode(), run("tmux", "-V").decode().strip()
    return (
        f"{len(os.sched_getaffinity(0))} cores ({model[1] if model else platform.machine()}),"
        f" {psutil.virtual_memory().total / 2**30:.0f} GB, Linux, Python"
        f" {platform.python_version()}, {tmux}, git {git}, SQLite {sqlite3.sqlite_version}."
        f" Load average at the start: {os.getloadavg()[0]:.1f}."
    )


if __name__ == "__main__":
    main()
