"""Finds running polecats whose commits conflict with their target, or with one another."""
