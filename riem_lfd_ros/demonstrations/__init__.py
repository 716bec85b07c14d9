"""Recordings: what they hold, and how they are cleaned and written."""
