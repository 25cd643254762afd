"""The daemon's gRPC server: its services, and the addresses that it listens on."""

import errno
import socket
from contextlib import AbstractAsyncContextManager, ExitStack, nullcontext, suppress

import grpc

from peerd.errors import PeerdError
from peerd.site.context import SiteContext
from peerd.site.identity import tls
from peerd.site.identity.addresses import Address
from peerd.site.maintenance import Maintenance
from peerd.site.rounds.scheduler import Scheduler
from peerd.site.rpc.auth import add_service
from peerd.site.rpc.control_service import ControlService
from peerd.site.rpc.dataset_service import DatasetService
from peerd.site.rpc.health_service import HealthService
from peerd.site.rpc.link_service import LinkService
from peerd.site.rpc.member_service import MemberService
from peerd.site.rpc.peer_service import PeerService
from peerd.site.rpc.relay_only import for_role
from peerd.wire.chunks import CHUNK_BYTES
from peerd.wire.codec import VERSIONED_SERVICE

_EVERY_IPV4_ADDRESS = "0.0.0.0"
_CHUNK_HEADER_BYTES = 1024


def build_server(
    site: SiteContext, scheduler: Scheduler, maintenance: Maintenance, listen: Address
) -> tuple[grpc.aio.Server, Address, AbstractAsyncContextManager[None]]:
    """Not yet started. The address has the port that was taken, if `listen` says 0. The context runs the relaying."""
    peer, control = PeerService(site, scheduler), ControlService(site, scheduler, DatasetService(site, maintenance))
    health = HealthService([peer.descriptor.full_name, control.descriptor.full_name, VERSIONED_SERVICE])
    services = (peer, control, health, LinkService(site), MemberService(site))

    def new_server(options: tls.Options) -> grpc.aio.Server:
        size = ("grpc.max_receive_message_length", CHUNK_BYTES + _CHUNK_HEADER_BYTES)
        server = grpc.aio.server(options=[*options, size])
        for service in services:
            add_service(server, site, service.descriptor, for_role(site, service.routes()))
        return server

    server = new_server(tls.SERVER_OPTIONS)
    relaying: AbstractAsyncContextManager[None] = nullcontext()
    if not site.is_throwaway:
        from peerd.site.relay.relaying import Relaying

        relaying = Relaying(site, server, new_server).running()
    try:
        return server, _bind(server, listen, tls.server_credentials(site.config.membership)), relaying
    except (OSError, RuntimeError) as error:
        raise PeerdError(f"cannot listen on {listen}: {_explain(error, listen.port)}") from None


def _bind(server: grpc.aio.Server, address: Address, credentials: grpc.ServerCredentials) -> Address:
    found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    families = {str(place[0]): family for family, _, _, _, place in found}
    problems = {host: _cannot_bind(family, host, address.port) for host, family in families.items()}
    # A name may also resolve to a kind of address that this machine lacks.
    usable = [host for host, problem in problems.items() if not problem]
    for problem in problems.values():
        if problem and (problem.errno == errno.EADDRINUSE or not usable):
            raise problem
    port = address.port
    for host in usable:
        with ExitStack() as held:
            if host == _EVERY_IPV4_ADDRESS:
                port = _occupy_ipv6(held, port)
            port = server.add_secure_port(str(Address(host, port)), credentials)
    return Address(address.host, port)


def _occupy_ipv6(held: ExitStack, port: int) -> int:
    """gRPC reads 0.0.0.0 as every address of both families, and keeps to IPv4 only if the IPv6 port is taken."""
    # Without IPv6, or if another program has that port, there is nothing to do.
    with suppress(OSError):
        placeholder = held.enter_context(socket.socket(socket.AF_INET6))
        placeholder.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        # As gRPC does, or connections of an earlier daemon that linger would stop this bind but not gRPC's.
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind(("::", port))
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
        port = placeholder.getsockname()[1]
    return port


def _cannot_bind(family: socket.AddressFamily, host: str, port: int) -> OSError | None:
    """gRPC does not say why it cannot bind, nor that it bound only some of a name's addresses."""
    try:
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except OSError as error:
        return error
    return None


def _explain(error: OSError | RuntimeError, port: int) -> str:
    if isinstance(error, socket.gaierror) or (isinstance(error, OSError) and error.errno == errno.EADDRNOTAVAIL):
        return (
            "that is not an address of this machine. "
            f"If a router or a container passes it on, run `peerd set listen=0.0.0.0:{port}`."
        )
    cause = error.strerror if isinstance(error, OSError) else "Address already in use"
    return f"{cause}. Free the port, or move the site to another with `peerd set --address HOST:PORT`."
