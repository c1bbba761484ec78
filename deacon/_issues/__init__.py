"""Makes tasks of a forge's issues, and cancels them when those are closed."""
