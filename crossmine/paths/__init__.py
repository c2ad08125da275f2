"""Ways from the target along foreign keys: as data, as SQL that hides the future, and in words."""
