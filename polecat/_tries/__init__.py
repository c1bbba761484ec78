"""Worktrees in which the person tries a merge request. Their edits there are never lost."""
