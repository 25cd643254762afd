"""Exact frequent itemsets and association rules of baskets that live at many sites."""

__version__ = "0.1.0"
