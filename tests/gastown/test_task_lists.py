"""Lists of tasks at 80 columns."""

from rich.cells import cell_len

from tests.support.cli import gt


def test_long_and_wide_tasks_take_one_row_each(town):
    texts = ("Rename the helper " * 9, "翻訳" * 40)
    made = gt("swarm", "create", "wide", *texts, "--agent", "true", "--no-boot").out
    rows = [row for row in (made + gt("task", "list").out).splitlines() if row.endswith("…")]
    assert len(rows) == 4 and all(70 < cell_len(row) <= 80 for row in rows)
