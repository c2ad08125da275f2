"""Learning: sample the targets, propagate their IDs, build candidates, and grow rules."""
