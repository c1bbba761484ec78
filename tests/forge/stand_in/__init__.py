"""What the stand-ins for GitHub and GitLab share. Each kind adds only its routes."""
