"""GitLab, hosted or self-managed, through python-gitlab."""

from refinery._forge.gitlab.client import GitLab

__all__ = ["GitLab"]
