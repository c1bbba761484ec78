"""A loop in a rig: how the town sees it, freezes it and keeps it running."""
