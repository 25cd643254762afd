"""The answer: itemsets, rules, and the ways to show and save them."""
