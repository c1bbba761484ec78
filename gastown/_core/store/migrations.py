"""Brings a database to the current format, all at once or not at all.

Each step is plain SQL and Python that uses no model, so that it keeps working as the models
change. Never edit a step that has been released.

An older gt may be running meanwhile. It checks the format whenever it starts a transaction, and
stops with `NewerFormat`. But its `gt mail` commands check just before their transaction, and may
still write once, so a new column must be nullable or have a default.
"""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing

from sqlalchemy.dialects import sqlite
from sqlalchemy.schema import CreateIndex, CreateTable
from sqlmodel import SQLModel

from gastown._core.store import connection as database
from gastown._core.store.high_water import high_water_file
from gastown._core.store.tables import (
    collisions,  # noqa: F401  (defines the tables)
    ledger,  # noqa: F401  (defines the tables)
    limits,  # noqa: F401  (defines the tables)
    polecats,  # noqa: F401  (defines the tables)
    pulls,  # noqa: F401  (defines the tables)
    queue,  # noqa: F401  (defines the tables)
    rigs,  # noqa: F401  (defines the tables)
    schedules,  # noqa: F401  (defines the tables)
    spending,  # noqa: F401  (defines the tables)
)
from gastown._core.system.files import locked, private_dir
from gastown._core.town import Town


def _to_format_2(db: sqlite3.Connection) -> None:
    """Give columns to the data that format 1 kept in sentences and empty strings."""
    _add_help_mail_id(db)
    _add_opening_pull_request(db)
    _add_task_notes(db)
    _add_alert_mail_id(db)
    _add_event_details(db)
    _add_targets(db)
    db.execute("ALTER TABLE task ADD COLUMN subfolder VARCHAR")
    db.execute("ALTER TABLE rig ADD COLUMN commands_refreshed BOOLEAN DEFAULT '0' NOT NULL")
    _add_checkouts(db)
    _add_provenance(db)
    db.execute("ALTER TABLE task ADD COLUMN last_message VARCHAR DEFAULT '' NOT NULL")
    _add_spending(db)
    _add_collisions(db)
    _add_schedules(db)
    db.execute("ALTER TABLE polecat ADD COLUMN pushed_tip VARCHAR")
    for column in ("outage_since", "retry_at"):
        db.execute(f"ALTER TABLE merge_request ADD COLUMN {column} FLOAT")
    db.execute("ALTER TABLE merge_request ADD COLUMN goal JSON")
    for table in ("task", "merge_request"):
        db.execute(f"ALTER TABLE {table} ADD COLUMN summary VARCHAR DEFAULT '' NOT NULL")
    _add_steering(db)
    _add_stories(db)
    _add_issues(db)
    _add_pull_requests(db)
    for column in ("stacked_on VARCHAR", "former_bases JSON DEFAULT '[]' NOT NULL"):
        db.execute(f"ALTER TABLE task ADD COLUMN {column}")
    _add_limits(db)


def _add_limits(db: sqlite3.Connection) -> None:
    for column in ("stands_in_for VARCHAR", "earlier_agents JSON DEFAULT '[]' NOT NULL"):
        db.execute(f"ALTER TABLE polecat ADD COLUMN {column}")
    db.execute(
        "CREATE TABLE agent_limit (agent VARCHAR NOT NULL, seen_at FLOAT NOT NULL,"
        " until FLOAT NOT NULL, words VARCHAR NOT NULL, failed BOOLEAN NOT NULL,"
        " PRIMARY KEY (agent))"
    )


def _add_steering(db: sqlite3.Connection) -> None:
    for column in (
        "also_after JSON DEFAULT '[]' NOT NULL",
        "priority INTEGER DEFAULT '2' NOT NULL",
        "context VARCHAR DEFAULT '' NOT NULL",
        "attachments JSON DEFAULT '[]' NOT NULL",
        "edited_by VARCHAR",
        "edited_at FLOAT",
        "reverts VARCHAR",
    ):
        db.execute(f"ALTER TABLE task ADD COLUMN {column}")
    db.execute("ALTER TABLE merge_request ADD COLUMN is_revert BOOLEAN DEFAULT '0' NOT NULL")


def _add_help_mail_id(db: sqlite3.Connection) -> None:
    """Split "TOPIC (`gt mail reply msg-N`)" into the topic and the id."""
    db.execute("ALTER TABLE polecat ADD COLUMN help_mail_id INTEGER")
    waiting = "SELECT id, rig || '/' || name, waiting_for FROM polecat WHERE waiting_for != ''"
    for spawn_id, address, sentence in db.execute(waiting).fetchall():
        found = re.fullmatch(r"(.*) \(`gt mail reply msg-([0-9]{1,18})`\)", sentence)
        if not found:
            continue
        topic, mail_id = found[1], int(found[2])
        # An agent's own words can have the same form, so the mail must be this very question.
        passed_on = db.execute(
            "SELECT 1 FROM mail WHERE id = ? AND recipient = 'mayor' AND author = 'gt'"
            " AND subject = ? AND instr(body || char(10), ?)",
            (mail_id, f"HELP: {topic}", f"\nReply-To: {address}\n"),
        )
        if passed_on.fetchall():
            db.execute(
                "UPDATE polecat SET waiting_for = ?, help_mail_id = ? WHERE id = ?",
                (topic, mail_id, spawn_id),
            )


def _add_opening_pull_request(db: sqlite3.Connection) -> None:
    """Replace the empty address that meant that a pull request was being opened."""
    db.execute(
        "ALTER TABLE merge_request ADD COLUMN opening_pull_request BOOLEAN DEFAULT '0' NOT NULL"
    )
    db.execute(
        "UPDATE merge_request SET opening_pull_request = 1, pull_request = NULL"
        " WHERE pull_request = ''"
    )


def _add_task_notes(db: sqlite3.Connection) -> None:
    """Move the notes on tasks, which were nudges with an empty spawn id, to their own table."""
    db.execute(
        "CREATE TABLE task_note (id INTEGER NOT NULL, task_id VARCHAR NOT NULL,"
        " sender VARCHAR NOT NULL, author VARCHAR NOT NULL, created_at FLOAT NOT NULL,"
        " text VARCHAR NOT NULL, PRIMARY KEY (id))"
    )
    db.execute("CREATE INDEX ix_task_note_task_id ON task_note (task_id)")
    db.execute(
        "INSERT INTO task_note (task_id, sender, author, created_at, text)"
        " SELECT task_id, sender, author, created_at, text FROM nudge"
        " WHERE spawn_id = '' ORDER BY id"
    )
    db.execute("DELETE FROM nudge WHERE spawn_id = ''")


def _add_alert_mail_id(db: sqlite3.Connection) -> None:
    """Link each alert to its mail: the first with its subject that was sent after it."""
    db.execute("ALTER TABLE alert ADD COLUMN mail_id INTEGER")
    unmatched: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for subject, sent_at, mail_id in db.execute(
        "SELECT subject, sent_at, id FROM mail WHERE recipient = 'mayor' AND author = 'gt'"
        " ORDER BY sent_at, id"
    ):
        unmatched[subject].append((sent_at, mail_id))
    # Newest first, so that an alert whose mail has expired cannot take a later alert's mail.
    alerts = "SELECT id, subject, raised_at FROM alert ORDER BY raised_at DESC, id DESC"
    for alert_id, subject, raised_at in db.execute(alerts).fetchall():
        mails, first_after = unmatched[subject], None
        while mails and mails[-1][0] >= raised_at:
            first_after = mails.pop()[1]
        db.execute("UPDATE alert SET mail_id = ? WHERE id = ?", (first_after, alert_id))


def _add_event_details(db: sqlite3.Connection) -> None:
    """Two kinds of event named their attempt or their daemon only in the reason."""
    events = (
        "SELECT id, kind, rig, reason, details FROM event"
        " WHERE kind IN ('task_queued', 'daemon_restarted')"
    )
    for event_id, kind, rig, reason, stored in db.execute(events).fetchall():
        details = json.loads(stored)
        if kind == "task_queued" and (found := re.match(r"attempt ([0-9]+) ended: ", reason)):
            details["ended_attempt"] = int(found[1])
        elif kind == "daemon_restarted" and (found := re.match(r"the (\w+) ", reason)):
            role = found[1].lower()
            details["daemon"] = f"{rig}/{role}" if rig else role
        db.execute("UPDATE event SET details = ? WHERE id = ?", (json.dumps(details), event_id))


def _add_targets(db: sqlite3.Connection) -> None:
    """Give each task and request its rig's branch, which was the only target."""
    db.execute("ALTER TABLE rig ADD COLUMN source_changed BOOLEAN DEFAULT '0' NOT NULL")
    for table in ("task", "merge_request"):
        db.execute(f"ALTER TABLE {table} ADD COLUMN target VARCHAR DEFAULT '' NOT NULL")
        for rig, branch in db.execute("SELECT name, branch FROM rig").fetchall():
            db.execute(f"UPDATE {table} SET target = ? WHERE rig = ?", (branch, rig))


def _add_checkouts(db: sqlite3.Connection) -> None:
    for table in ("task", "rig"):
        db.execute(f"ALTER TABLE {table} ADD COLUMN checkout VARCHAR")


def _add_provenance(db: sqlite3.Connection) -> None:
    """A task's base counts as asked for, since it may be the commit of `--include-dirty`."""
    db.execute("ALTER TABLE task ADD COLUMN asked JSON DEFAULT '[]' NOT NULL")
    db.execute("ALTER TABLE task ADD COLUMN pushed_commit VARCHAR")
    db.execute("""UPDATE task SET asked = '["' || base || '"]' WHERE base IS NOT NULL""")
    for column in (
        "borrowed JSON DEFAULT '{}' NOT NULL",
        "asked JSON DEFAULT '[]' NOT NULL",
        "strangers JSON DEFAULT '[]' NOT NULL",
        "own_only BOOLEAN DEFAULT '0' NOT NULL",
        "submitted_commit VARCHAR",
        "bypass VARCHAR",
    ):
        db.execute(f"ALTER TABLE merge_request ADD COLUMN {column}")


def _add_stories(db: sqlite3.Connection) -> None:
    """A task's note becomes the first entry of its story."""
    db.execute("ALTER TABLE task ADD COLUMN story JSON DEFAULT '[]' NOT NULL")
    db.execute("ALTER TABLE task ADD COLUMN follows VARCHAR")
    noted = "SELECT id, created_at, note FROM task WHERE note != ''"
    for task_id, at, note in db.execute(noted).fetchall():
        story = [{"at": at, "kind": "old_note", "by": "gt", "text": note}]
        db.execute("UPDATE task SET story = ? WHERE id = ?", (json.dumps(story), task_id))


def _add_issues(db: sqlite3.Connection) -> None:
    db.execute("ALTER TABLE task ADD COLUMN issue_number INTEGER")
    db.execute("ALTER TABLE task ADD COLUMN issue_url VARCHAR")
    db.execute("ALTER TABLE task ADD COLUMN issue_was_closed BOOLEAN DEFAULT '0' NOT NULL")


def _add_pull_requests(db: sqlite3.Connection) -> None:
    for column in ("waits_for", "checks", "review"):
        db.execute(f"ALTER TABLE merge_request ADD COLUMN {column} VARCHAR")
    db.execute(
        "CREATE TABLE pull_request (id VARCHAR NOT NULL, rig VARCHAR NOT NULL,"
        " stage VARCHAR NOT NULL, is_followed BOOLEAN NOT NULL, number INTEGER,"
        " url VARCHAR NOT NULL, branch VARCHAR NOT NULL, base VARCHAR NOT NULL,"
        " request_id VARCHAR NOT NULL, head VARCHAR NOT NULL, head_since FLOAT NOT NULL,"
        " others_commits JSON DEFAULT '[]' NOT NULL, has_labels BOOLEAN NOT NULL,"
        " rounds INTEGER NOT NULL, handled JSON DEFAULT '[]' NOT NULL,"
        " taken_up JSON DEFAULT '[]' NOT NULL, replies JSON DEFAULT '[]' NOT NULL,"
        " PRIMARY KEY (id))"
    )
    db.execute("CREATE INDEX ix_pull_request_stage ON pull_request (stage)")


def _add_spending(db: sqlite3.Connection) -> None:
    db.execute(
        "CREATE TABLE spending (rig VARCHAR NOT NULL, spender VARCHAR NOT NULL,"
        " subject VARCHAR NOT NULL, tokens JSON NOT NULL, PRIMARY KEY (rig, spender, subject))"
    )


def _add_schedules(db: sqlite3.Connection) -> None:
    db.execute(
        "CREATE TABLE schedule (name VARCHAR NOT NULL, rig VARCHAR NOT NULL,"
        " cron VARCHAR NOT NULL, zone VARCHAR NOT NULL, text VARCHAR NOT NULL,"
        " agent VARCHAR NOT NULL, target VARCHAR, no_merge BOOLEAN NOT NULL,"
        " folder VARCHAR NOT NULL, created_at FLOAT NOT NULL, due_at FLOAT NOT NULL,"
        " last_task_id VARCHAR, PRIMARY KEY (name))"
    )


def _add_collisions(db: sqlite3.Connection) -> None:
    db.execute(
        "CREATE TABLE collision (id INTEGER NOT NULL, rig VARCHAR NOT NULL,"
        " spawn_id VARCHAR NOT NULL, other_spawn_id VARCHAR, target VARCHAR NOT NULL,"
        " files JSON NOT NULL, PRIMARY KEY (id))"
    )


STEPS: dict[int, Callable[[sqlite3.Connection], None]] = {1: _to_format_2}
"""`STEPS[n]` turns format n into n + 1. An empty database, format 0, gets today's tables."""


def schema() -> list[str]:
    dialect = sqlite.dialect()
    statements: list[CreateTable | CreateIndex] = []
    for table in SQLModel.metadata.sorted_tables:
        indexes = sorted(table.indexes, key=lambda index: str(index.name))
        statements += [CreateTable(table), *map(CreateIndex, indexes)]
    return [str(statement.compile(dialect=dialect)).strip() for statement in statements]


def migrate(town: Town) -> None:
    with (
        locked(town.lock_file("migration"), wait=300, what="the database"),
        closing(database.open_database(town)) as connection,
    ):
        found = database.stored_format(town, connection)
        if found == database.FORMAT:
            return
        database.execute_when_free(town, connection, "PRAGMA journal_mode = WAL")
        database.execute_when_free(town, connection, "BEGIN IMMEDIATE")
        high_water_file(town).unlink(missing_ok=True)  # It may be from before a downgrade.
        if found == 0:
            for statement in schema():
                connection.execute(statement)
        else:
            _back_up(town, found)
            for version in range(found, database.FORMAT):
                STEPS[version](connection)
        connection.execute(f"PRAGMA user_version = {database.FORMAT}")
        connection.commit()


def _back_up(town: Town, version: int) -> None:
    path = private_dir(town.state / "backups") / f"format-{version}.db"
    path.touch(mode=0o600)
    with closing(database.open_database(town)) as source, closing(sqlite3.connect(path)) as copy:
        source.backup(copy)
