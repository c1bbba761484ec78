"""Gitea, and Forgejo, which has kept its API."""

from refinery._forge.gitea.forge import Gitea

__all__ = ["Gitea"]
