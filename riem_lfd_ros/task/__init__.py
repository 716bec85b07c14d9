"""Learn what a task consists of: its stages, their frames and their outcomes. No networks."""
