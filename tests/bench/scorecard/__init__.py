"""How often the Witness is right about agents whose true state is known."""
