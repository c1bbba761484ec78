"""Whatever shows the whole town."""
