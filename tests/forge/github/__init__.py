"""A stand-in for GitHub, held to the descriptions that GitHub publishes."""
