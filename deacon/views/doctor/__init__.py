"""Checks a town, and mends what is safe to mend."""
