"""The Python API, and the pipelines that the commands share with it."""
