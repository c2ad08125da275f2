"""The steps of each command that learns, in order."""
