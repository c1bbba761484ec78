"""Commands for the town, its settings and its mail."""
