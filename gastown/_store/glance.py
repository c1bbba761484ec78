"""The questions that a daemon asks on every cycle, and whose answer is nearly always no."""

from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.dialects import sqlite

from gastown._store.session import lend_connection
from gastown._town import Town


class Glance:
    """Whether a query finds any row. Through a session that would cost ten times as much."""

    def __init__(self, query: "Select[*tuple[Any, ...]]") -> None:
        self._query = query
        self._compiled: tuple[str, dict[str, Any]] | None = None

    def __call__(self, town: Town, **values: str | float) -> bool:
        """`values` are for the query's `bindparam`s."""
        if self._compiled is None:
            compiler = select(self._query.exists()).compile(
                dialect=sqlite.dialect(paramstyle="named")
            )
            expanded = compiler.construct_expanded_state(values)
            self._compiled = expanded.statement, dict(expanded.parameters)
        sql, constants = self._compiled
        with lend_connection(town) as connection:
            return bool(connection.execute(sql, constants | values).fetchall()[0][0])
