"""From a search to a model: the rule list and the scorecard."""
