"""Commands that run the Witness or show what it thinks."""
