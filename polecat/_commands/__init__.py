"""Commands for tasks, polecats and salvage."""
