"""What each CLI may do in a sandbox without asking."""
