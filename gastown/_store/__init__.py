"""The town's SQLite database."""
