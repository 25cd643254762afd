"""The values in cells: texts, quantities and times."""
