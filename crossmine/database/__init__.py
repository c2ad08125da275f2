"""Connecting, the embedded server, and the one place that runs SQL."""
