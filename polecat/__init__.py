"""Tasks and the polecats that work on them, from spawn to removal."""
