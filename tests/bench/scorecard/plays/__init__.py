"""What the scripted model does with a real CLI, for each kind."""
