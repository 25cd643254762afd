"""Cell values: strings, quantities and times."""
