"""Rounds at a daemon: scheduling, admitting, driving and checking them."""
