"""The site's one SQLite file: data sets, rounds and their results, and the audit log."""
