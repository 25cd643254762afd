"""From a table of any format to baskets: the header, the columns' roles, row filters and layouts."""
