"""Checked, private copies of all that a sandbox alone holds."""
