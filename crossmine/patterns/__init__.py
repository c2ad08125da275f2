"""Pattern queries, and the search that answers them."""
