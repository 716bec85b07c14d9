"""Files and bags as tables of named columns. What a column means is left to `roles`."""
