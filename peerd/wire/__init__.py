"""The gRPC stubs, and the one codec between peerd's types and protobuf."""
