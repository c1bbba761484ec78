"""Commands for the Deacon, and for bringing rigs and the town up and down."""
