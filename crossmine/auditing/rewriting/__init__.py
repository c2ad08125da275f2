"""Finds the values that were rewritten after the cut-off, and the tables that lose rows later."""
