"""Ways to run many sites at once, and to deal baskets among them."""
