"""A question asks what will happen in a target's events. Its targets have no label or cut-off."""
