"""What the adapters for agent CLIs have in common."""
