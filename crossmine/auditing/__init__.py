"""Checks on a model and its data: cuts, leaks, agreement with the view, held-out figures."""
