"""Slings tasks at the times of cron lines."""
