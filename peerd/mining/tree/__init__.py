"""The pattern tree, the compact form of every answer: its blocks, and expanding them to itemsets."""
