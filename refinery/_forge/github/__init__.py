"""GitHub, GitHub Enterprise Cloud and GitHub Enterprise Server."""

from refinery._forge.github.client import GitHub

__all__ = ["GitHub"]
