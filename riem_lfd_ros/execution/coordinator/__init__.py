"""The one owner of a task's life: what was asked, what runs, what is done, what the hand holds."""
