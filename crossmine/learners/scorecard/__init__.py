"""The scorecard: a few features in bands, and rules, whose points add up."""
