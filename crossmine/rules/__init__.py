"""Rules, rule lists and scorecards as frozen data, and in words."""
