"""What a site keeps: baskets in segment files, and in one SQLite file their catalogue, the rounds and the results."""
