"""The gRPC services that a daemon offers, and its channels to others."""
