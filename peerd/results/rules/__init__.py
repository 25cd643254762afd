"""Association rules: finding, measuring, filtering and comparing them."""
