"""Agents that speak the Agent Client Protocol. Only `host` and `once` load its SDK."""
