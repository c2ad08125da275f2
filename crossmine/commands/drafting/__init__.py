"""`init`: drafts a task file from the catalog and a glance at the data."""
