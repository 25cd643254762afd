"""Item names: normalisation, spelling warnings, aliases and product tables."""
