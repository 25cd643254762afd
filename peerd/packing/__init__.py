"""Numbers and records as bytes: what the wire and the store share, while each has its own messages."""
