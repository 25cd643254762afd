"""One site's mathematics: baskets, thresholds, candidates, counts and itemsets."""
