"""The merge queue and the improvement loop, behind the same gates."""
