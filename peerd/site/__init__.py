"""The daemon: identity, settings, store, policy, services and the driver of a round."""
