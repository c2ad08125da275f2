"""Named SQL statements, read by `crossmine.database.compose.statement`."""
