"""A database in format 1, with rows as that format's gt wrote them, is opened by today's."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from sqlmodel import SQLModel, select

from deacon._restore.restore import restore_database
from gastown._core.rigs.lookup import all_rigs
from gastown._core.store.migrations import migrate
from gastown._core.store.session import reading
from gastown._core.store.tables.ledger import Alert, Event
from gastown._core.store.tables.polecats import Nudge, Polecat, Task, TaskNote
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.system.files import is_locked
from gastown._core.town import Town
from polecat._state.questions import describe_question
from polecat._state.story import Kind, entry, tell
from tests.support.waiting import until
from witness._verify.intent.task import turns_for_task

FIXTURES = Path(__file__).parent / "fixtures"
BLANKS = {"VARCHAR": "", "JSON": "{}"}


class OldTown:
    def __init__(self, root):
        self.town = Town(root)
        self.town.state.mkdir(parents=True)
        self.db = sqlite3.connect(self.town.database, isolation_level=None)
        self.db.execute("PRAGMA journal_mode = WAL")
        self.db.executescript((FIXTURES / "format-1.sql").read_text())
        self.db.execute("PRAGMA user_version = 1")

    def add(self, table, **given):
        """Insert a row, with blanks in the required columns that are not given."""
        columns = self.db.execute(f"PRAGMA table_info({table})").fetchall()
        row = {
            name: BLANKS.get(kind, 0)
            for _, name, kind, required, _, is_key in columns
            if required and not is_key
        } | given
        names, marks = ", ".join(f'"{name}"' for name in row), ", ".join("?" * len(row))
        insert = f"INSERT INTO {table} ({names}) VALUES ({marks})"
        return self.db.execute(insert, list(row.values())).lastrowid

    def mail_to_mayor(self, subject, **given):
        return self.add("mail", **{"recipient": "mayor", "author": "gt"} | given, subject=subject)

    def passed_on(self, number, name, topic):
        body = f"Severity: medium\nFrom: shop/{name}\nReply-To: shop/{name}\n\n{topic}"
        self.mail_to_mayor(f"HELP: {topic}", id=number, sender="shop/witness", body=body)

    def polecat(self, name, waiting_for):
        self.add(
            "polecat", id=name, rig="shop", name=name, phase="running", waiting_for=waiting_for
        )

    def migrated(self, table):
        with reading(self.town) as db:
            return db.exec(select(table)).all()


@pytest.fixture
def old(tmp):
    made = OldTown(tmp / "old")
    with closing(made.db):
        yield made


def structure(town):
    """Each table's columns, with their types, nullability and defaults, and its indexes."""
    with reading(town) as db:
        entries = db.raw.execute("SELECT type, name, sql FROM sqlite_master").fetchall()
        return {
            name: db.raw.execute(f"PRAGMA table_info({name})").fetchall()
            if kind == "table"
            else sql and sql.split()
            for kind, name, sql in entries
        }


def test_a_migrated_database_has_the_structure_of_a_new_one(old, tmp):
    (tmp / "new").mkdir()

    migrated = structure(old.town)

    assert migrated == structure(Town(tmp / "new"))
    assert migrated.keys() >= SQLModel.metadata.tables.keys()


def test_every_table_keeps_its_rows_and_the_backup_keeps_the_old_format(old):
    tables = old.db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    before = {}
    for (table,) in set(tables) - {("sqlite_sequence",)}:
        columns = old.db.execute(f"PRAGMA table_info({table})").fetchall()
        samples = {"VARCHAR": "naïve 'text'", "JSON": '{"a": 1}', "FLOAT": 1.5}
        old.add(table, **{name: samples.get(kind, 1) for _, name, kind, *_ in columns})
        query = "SELECT " + ", ".join(f'"{column[1]}"' for column in columns) + f" FROM {table}"
        before[query] = old.db.execute(query).fetchall()

    migrate(old.town)

    assert {query: old.db.execute(query).fetchall() for query in before} == before
    with closing(sqlite3.connect(old.town.state / "backups" / "format-1.db")) as backup:
        assert backup.execute("PRAGMA user_version").fetchall() == [(1,)]
        assert {query: backup.execute(query).fetchall() for query in before} == before


def test_only_the_mail_id_that_the_witness_wrote_leaves_a_question(old):
    old.passed_on(12, "ash", "Which port?")
    old.passed_on(13, "elm", "Is msg-12 mine? (`gt mail reply msg-12`)")
    sentences = {
        "ash": "Which port? (`gt mail reply msg-12`)",
        "elm": "Is msg-12 mine? (`gt mail reply msg-12`) (`gt mail reply msg-13`)",
        "fir": "What does msg-12 mean?",
        "oak": "Which port? (`gt mail reply msg-12`)",
        "pine": "Its mail has expired (`gt mail reply msg-3`)",
        "teak": f"Too long (`gt mail reply msg-{'9' * 30}`)",
        "yew": "",
    }
    for name, sentence in sentences.items():
        old.polecat(name, sentence)

    polecats = old.migrated(Polecat)

    assert {p.name: (p.waiting_for, p.help_mail_id) for p in polecats if p.help_mail_id} == {
        "ash": ("Which port?", 12),
        "elm": ("Is msg-12 mine? (`gt mail reply msg-12`)", 13),
    }
    assert {polecat.name: describe_question(polecat) for polecat in polecats} == sentences


def test_an_empty_address_becomes_a_pull_request_that_is_being_opened(old):
    addresses = {"none": None, "opening": "", "open": "https://example.com/pull/7"}
    for name, address in addresses.items():
        old.add("merge_request", id=name, status="held", pull_request=address)

    assert {r.id: (r.pull_request, r.opening_pull_request) for r in old.migrated(MergeRequest)} == {
        "none": (None, False),
        "opening": (None, True),
        "open": ("https://example.com/pull/7", False),
    }


def test_tasks_and_requests_get_their_rigs_branch_as_their_target(old):
    for rig, branch in (("shop", "main"), ("blog", "feat/monday")):
        old.add("rig", name=rig, branch=branch)
        old.add("task", id=rig, rig=rig)
        old.add("merge_request", id=rig, rig=rig)

    for table in (Task, MergeRequest):
        targets = {row.rig: row.target for row in old.migrated(table)}
        assert targets == {"shop": "main", "blog": "feat/monday"}


def test_the_commit_that_a_task_was_slung_from_counts_as_asked_for(old):
    old.add("task", id="gt-1", base="abc")
    old.add("task", id="gt-2")

    assert {task.id: task.asked for task in old.migrated(Task)} == {"gt-1": ["abc"], "gt-2": []}


def test_notes_leave_the_nudges_and_the_verifier_still_reads_the_persons(old):
    old.add("task", id="gt-1", author="person", text="Add a cart")
    for at, (spawn_id, author, text) in enumerate(
        [("", "person", "Use red"), ("ash", "person", "Hurry"), ("", "agent", "Use blue")]
    ):
        words = {"sender": "mayor", "author": author, "status": "delivered", "text": text}
        old.add("nudge", spawn_id=spawn_id, task_id="gt-1", created_at=at, **words)

    assert [(n.sender, n.author, n.created_at, n.text) for n in old.migrated(TaskNote)] == [
        ("mayor", "person", 0, "Use red"),
        ("mayor", "agent", 2, "Use blue"),
    ]
    assert [nudge.text for nudge in old.migrated(Nudge)] == ["Hurry"]
    assert turns_for_task(old.town, "gt-1") == ["Add a cart", "Use red", "Hurry"]


def test_a_tasks_note_stays_in_its_story(old):
    old.add("task", id="gt-1", note="It was sent back: the tests fail")

    [task] = old.migrated(Task)
    tell(task, entry(Kind.NOTE, "The person", "Hurry"))

    assert "the tests fail" in task.note and "Hurry" in task.note


def test_alerts_with_one_subject_each_get_their_own_mail(old):
    subject = "shop/ash is stalled"
    for key, raised_at in {"its mail expired": 10, "first": 20, "second": 30}.items():
        old.add("alert", key=key, subject=subject, raised_at=raised_at)
    old.add("alert", key="other", subject="The disk is full", raised_at=20)
    old.mail_to_mayor(subject, sent_at=20.0001, author="agent")
    old.mail_to_mayor(subject, sent_at=20.0002, recipient="deacon")
    first = old.mail_to_mayor(subject, sent_at=20.001)
    other = old.mail_to_mayor("The disk is full", sent_at=20.002)
    second = old.mail_to_mayor(subject, sent_at=30.001)

    assert {alert.key: alert.mail_id for alert in old.migrated(Alert)} == {
        "its mail expired": None,
        "first": first,
        "second": second,
        "other": other,
    }


def test_events_get_the_details_that_only_their_reasons_held(old):
    for kind, rig, reason in (
        ("task_queued", "shop", "attempt 2 ended: it stalled"),
        ("task_queued", "shop", "it was retried"),
        ("daemon_restarted", "shop", "the Witness of shop was restarted: it had died"),
        ("daemon_restarted", None, "the Deacon was restarted: it had died"),
    ):
        old.add("event", kind=kind, rig=rig, reason=reason)
    old.add("event", kind="nudge", reason="attempt 3 ended: no", details=json.dumps({"a": 1}))

    assert [event.details for event in old.migrated(Event)] == [
        {"ended_attempt": 2},
        {},
        {"daemon": "shop/witness"},
        {"daemon": "deacon"},
        {"a": 1},
    ]


def test_a_write_that_the_old_gt_has_begun_is_migrated_too(old):
    old.db.execute("BEGIN IMMEDIATE")
    old.add("merge_request", id="mr-1", pull_request="")
    with ThreadPoolExecutor(1) as pool:
        migration = pool.submit(migrate, old.town)
        until(lambda: is_locked(old.town.lock_file("migration")))
        old.db.commit()
        migration.result()

    assert [request.opening_pull_request for request in old.migrated(MergeRequest)] == [True]


def test_the_backup_of_an_older_format_is_restored_when_there_is_no_other(old):
    old.add("rig", name="shop", branch="trunk")
    old.town.rig_dir("shop").mkdir()
    migrate(old.town)
    old.town.database.write_bytes(b"rubbish" * 1000)
    old.town.database.with_name("town.db-wal").unlink()

    assert "format-1.db" in restore_database(old.town)
    assert [rig.branch for rig in all_rigs(old.town)] == ["trunk"]
