"""Who a site is: its name, address, key and card, and mutual TLS by cards."""
