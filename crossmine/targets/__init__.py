"""The target rows: their one source, the sample to learn from, and its splits."""
