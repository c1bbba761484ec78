"""Talks to GitHub, GitLab and Gitea. It knows nothing of tasks or of the queue."""
