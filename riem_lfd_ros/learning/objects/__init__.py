"""Learn what each part of a task is relative to. Nothing here imports torch."""
