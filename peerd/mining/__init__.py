"""Mining at one site: baskets, thresholds, candidates, counts and itemsets."""
