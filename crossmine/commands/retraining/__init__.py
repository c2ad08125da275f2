"""The unattended job: train a challenger, judge it against the current version, keep a record."""
