"""A change as the person reads it, in `gt review` and in the dashboard."""
