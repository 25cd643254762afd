"""Mutual TLS by cards, and the settings of every gRPC connection. There is no plaintext mode."""

from collections.abc import Callable

import grpc

from peerd.site.config.live import Membership
from peerd.site.identity.cards import HOST_NAME, Card

_PING_MS = 5000
_WINDOW_BYTES = 4 << 20
_KEEPALIVE = [
    ("grpc.keepalive_time_ms", _PING_MS),
    ("grpc.keepalive_timeout_ms", _PING_MS),
    ("grpc.http2.ping_timeout_ms", _PING_MS),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
]
SERVER_OPTIONS = [
    *_KEEPALIVE,
    ("grpc.http2.min_ping_interval_without_data_ms", 2000),
    # gRPC buffers a flow-control window of each call that is not being read. Left to itself, it widens the window
    # with the connection's bandwidth and delay, to hundreds of megabytes on a busy machine.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", _WINDOW_BYTES),
    ("grpc.http2.max_frame_size", _WINDOW_BYTES),
    # Or two daemons would share a port without a word.
    ("grpc.so_reuseport", 0),
]
CHANNEL_OPTIONS = [
    *_KEEPALIVE,
    ("grpc.ssl_target_name_override", HOST_NAME),
    ("grpc.enable_http_proxy", 0),
    ("grpc.service_config_disable_resolution", 1),
    # A new channel dials at once, whatever an earlier one to the same site has been through.
    ("grpc.use_local_subchannel_pool", 1),
    # Despite its name, this is how long one attempt to connect may take.
    ("grpc.min_reconnect_backoff_ms", _PING_MS),
]


def channel_credentials(own: Card, key: bytes, dialled: Card) -> grpc.ChannelCredentials:
    return grpc.ssl_channel_credentials("".join(dialled.certificates).encode(), key, own.certificate.encode())


def server_credentials(membership: Callable[[], Membership]) -> grpc.ServerCredentials:
    """Each handshake uses the key and the cards of that moment."""
    served = membership()

    def configuration() -> grpc.ServerCertificateConfiguration:
        pair = (served.key, served.own.certificate.encode())
        return grpc.ssl_server_certificate_configuration([pair], b"".join(served.by_certificate))

    def if_changed() -> grpc.ServerCertificateConfiguration | None:
        nonlocal served
        before, served = served, membership()
        return None if served is before else configuration()

    return grpc.dynamic_ssl_server_credentials(configuration(), if_changed, require_client_authentication=True)  # type: ignore[arg-type]
