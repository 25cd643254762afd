"""One module per input format, the table of formats, and the readers of Python objects."""
