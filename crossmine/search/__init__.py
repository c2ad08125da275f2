"""CrossMine's search: paths, ID propagation, summaries, ID sets, gain, and growing a rule."""
