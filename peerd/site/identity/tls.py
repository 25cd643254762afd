"""Mutual TLS by cards, and the settings of every gRPC connection. There is no plaintext mode."""

from collections.abc import Callable

import grpc

from peerd.site.config.live import Membership
from peerd.site.identity.addresses import Address
from peerd.site.identity.cards import HOST_NAME, Card
from peerd.site.identity.proxy import proxy_for
from peerd.site.limits import WINDOW_BYTES

Options = list[tuple[str, int | str]]

_NEVER = 2**31 - 1
# For whatever may wait behind the data on a slow link.
_LONG_MS = 3_600_000
_CONNECT_MS = 10_000
_PENDING_CALLS = 20_000
_COMMON: Options = [
    # gRPC buffers a flow-control window of each call that is not being read. Left to itself, it widens the window
    # with the connection's bandwidth and delay, to hundreds of megabytes on a busy machine.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", WINDOW_BYTES),
    ("grpc.http2.max_frame_size", WINDOW_BYTES),
    ("grpc.http2.settings_timeout", _LONG_MS),
]
# A ping goes out only when nothing has arrived for the keepalive time. Heartbeats see to that while data flows.
_KEEPALIVE: Options = [
    ("grpc.keepalive_time_ms", 8000),
    ("grpc.http2.ping_timeout_ms", 5000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
]
_SERVER: Options = [
    *_COMMON,
    ("grpc.http2.min_ping_interval_without_data_ms", 2000),
    ("grpc.http2.ping_on_rst_stream_percent", 0),
    # When all sites open circuits to each other at once, gRPC would by default refuse the calls past a thousand.
    ("grpc.server.max_pending_requests", _PENDING_CALLS),
    ("grpc.server.max_pending_requests_hard_limit", _PENDING_CALLS),
    # Or two daemons would share a port without a word.
    ("grpc.so_reuseport", 0),
]
_CHANNEL: Options = [
    *_COMMON,
    ("grpc.ssl_target_name_override", HOST_NAME),
    ("grpc.service_config_disable_resolution", 1),
    # A new channel dials at once, whatever an earlier one to the same site has been through.
    ("grpc.use_local_subchannel_pool", 1),
]
_NO_PROXY = ("grpc.enable_http_proxy", 0)
# Despite its name, this is how long one attempt to connect may take.
_CONNECT_TIME = "grpc.min_reconnect_backoff_ms"

# gRPC cannot ping while a write is blocked. This sets TCP_USER_TIMEOUT: how long the other end may take no byte.
_STALL_TIME = "grpc.keepalive_timeout_ms"
_STALL_MS = 30_000
# A proxy before a slow link takes bytes in large amounts, far apart.
_PROXY_STALL_MS = 90_000

SERVER_OPTIONS = [*_SERVER, *_KEEPALIVE, (_STALL_TIME, _PROXY_STALL_MS)]
# A relayed connection ends with the connections that carry it, and shares them with others' data.
RELAYED_SERVER_OPTIONS = [*_SERVER, ("grpc.keepalive_time_ms", _NEVER), ("grpc.server_handshake_timeout_ms", _LONG_MS)]
RELAYED_CHANNEL_OPTIONS = [*_CHANNEL, _NO_PROXY, (_CONNECT_TIME, _LONG_MS)]


def channel_options(address: Address, *, is_own: bool = False) -> Options:
    """With the proxy, if one applies. They then hold its password. None applies to a folder's own daemon."""
    options = [*_CHANNEL, *_KEEPALIVE, (_CONNECT_TIME, _CONNECT_MS)]
    if is_own or not (proxy := proxy_for(address)):
        return [*options, (_STALL_TIME, _STALL_MS), _NO_PROXY]
    if proxy.credentials:
        options.append(("grpc.http_connect_headers", f"Proxy-Authorization:Basic {proxy.credentials}"))
    return [*options, (_STALL_TIME, _PROXY_STALL_MS), ("grpc.http_proxy", f"http://{proxy.address}")]


def channel_credentials(own: Card, key: bytes, dialled: Card) -> grpc.ChannelCredentials:
    return grpc.ssl_channel_credentials("".join(dialled.certificates).encode(), key, own.certificate.encode())


def server_credentials(membership: Callable[[], Membership]) -> grpc.ServerCredentials:
    """Each handshake uses the key and the cards of that moment."""
    served = membership()

    def configuration() -> grpc.ServerCertificateConfiguration:
        pair = (served.key, served.own.certificate.encode())
        return grpc.ssl_server_certificate_configuration([pair], b"".join({*served.by_certificate, *served.guests}))

    def if_changed() -> grpc.ServerCertificateConfiguration | None:
        nonlocal served
        before, served = served, membership()
        return None if served is before else configuration()

    return grpc.dynamic_ssl_server_credentials(configuration(), if_changed, require_client_authentication=True)  # type: ignore[arg-type]
