"""One adapter per kind of agent."""
