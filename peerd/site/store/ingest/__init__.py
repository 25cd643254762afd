"""An ingest: its blocks as they arrive, and the checks that keep a basket from counting twice."""
