"""Read the files and bags that other tools write, as demonstrations."""
