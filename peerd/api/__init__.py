"""The Python API, which the commands are a thin layer over."""
