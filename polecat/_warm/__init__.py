"""Installs a project's dependencies once, and gives each sandbox and test run a copy."""
