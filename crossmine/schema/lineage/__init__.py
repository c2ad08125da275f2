"""Which columns a column is computed from, through views, generated columns and functions."""
