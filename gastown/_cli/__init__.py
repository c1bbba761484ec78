"""The root command, and what all commands share."""
