"""What a change must pass."""
