"""The daemon: identity, store, policy, services and the driver of a round."""

import os

# gRPC's core writes its own account of each refused connection to standard error; peerd reports those itself.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
# Its own resolver, c-ares, knows nothing of nsswitch.conf.
os.environ.setdefault("GRPC_DNS_RESOLVER", "native")
# If it is told to trace, it prints a proxy's password.
if "GRPC_TRACE" in os.environ and "@" in os.environ.get("https_proxy", "") + os.environ.get("HTTPS_PROXY", ""):
    os.environ["GRPC_VERBOSITY"] = "NONE"
