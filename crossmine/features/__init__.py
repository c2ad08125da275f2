"""Features: one value for each target. `kinds/` has a class for each kind."""
