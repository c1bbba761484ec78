"""Improves a change round by round."""
