"""Give the columns of a table their roles, and make poses of them."""
