"""Chooses what the comparator is shown. Code chooses, since the comparator can read no file."""
