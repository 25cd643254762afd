"""Level-wise mining, as in Apriori and every protocol: candidates, their local counts and the lattice."""
