"""Benchmarks on real tmux, git and SQLite. They are no part of `make test`."""
