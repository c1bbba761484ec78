"""The one owner of tmux."""
