"""For each kind of set-up: what it depends on, what may be kept, and what must run every time."""
