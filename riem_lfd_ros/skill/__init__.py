"""What was learnt, as plain data, and the folder that stores it."""
