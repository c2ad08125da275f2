"""Loaders: from files to typed tables with keys, indexes and comments."""
