"""Starts a site's server, and stops it cleanly."""

import asyncio
import errno
import gc
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

import grpc
from grpc_health.v1 import health_pb2

from peerd import __version__
from peerd.errors import PeerdError
from peerd.site.config.home import Home
from peerd.site.config.lock import locked
from peerd.site.context import SiteContext
from peerd.site.identity import tls
from peerd.site.identity.addresses import Address
from peerd.site.rounds.scheduler import Scheduler
from peerd.site.rpc.auth import Call, Role, add_service
from peerd.site.rpc.control_service import ControlService
from peerd.site.rpc.peer_service import PeerService
from peerd.site.runtime.logs import log, log_as_json
from peerd.site.runtime.threads import in_thread
from peerd.site.store import rounds
from peerd.wire.v1 import control_pb2, peer_pb2

_PEER = peer_pb2.DESCRIPTOR.services_by_name["Peer"]
_CONTROL = control_pb2.DESCRIPTOR.services_by_name["Control"]
_HEALTH = health_pb2.DESCRIPTOR.services_by_name["Health"]
_GRACE_SECONDS = 2


def serve(home: Home) -> None:
    """Runs in the foreground until SIGTERM or Ctrl-C."""
    home.check()
    log_as_json(home.card().name, home.settings().log_level)

    async def until_stopped() -> None:
        stopped = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        async with serving(home):
            await stopped.wait()

    asyncio.run(until_stopped())


@asynccontextmanager
async def serving(home: Home) -> AsyncIterator[Address]:
    """Gives the address listened on, which tells the port if the settings say 0."""
    with locked(home.folder) as announce, closing((site := SiteContext(home)).database):
        settings = site.config.settings()
        scheduler = Scheduler(site)
        server = grpc.aio.server(options=tls.SERVER_OPTIONS)
        add_service(server, site, _PEER, PeerService(site, scheduler).routes())
        add_service(server, site, _CONTROL, ControlService(site, scheduler).routes())
        add_service(server, site, _HEALTH, {"Check": (_check_health, set(Role)), "Watch": (_watch_health, set(Role))})
        address = _listen(server, settings.listen, tls.server_credentials(site.config.membership))
        if settings.metrics:
            site.metrics.publish(settings.metrics, lambda: _gauges(site, scheduler))
        _recover(site)
        await server.start()
        announce(address)
        log.info("serving", extra={"listen": str(address), "release": __version__})
        # What was made so far lasts, so the collector need never look at it again.
        gc.freeze()
        scrubbing = in_thread(site.database.try_to_scrub)
        try:
            yield address
        finally:
            await scheduler.close()
            await server.stop(_GRACE_SECONDS)
            await site.channels.close()
            await scrubbing
            log.info("stopped")


def _listen(server: grpc.aio.Server, address: Address, credentials: grpc.ServerCredentials) -> Address:
    try:
        found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
        places = {str(place[0]): family for family, _, _, _, place in found}
        problems = {host: _cannot_bind(family, host, address.port) for host, family in places.items()}
        # A name may also resolve to a kind of address that this machine lacks.
        usable = [host for host, problem in problems.items() if not problem]
        for problem in problems.values():
            if problem and (problem.errno == errno.EADDRINUSE or not usable):
                raise problem
        port = address.port
        for host in usable:
            port = server.add_secure_port(str(Address(host, port)), credentials)
    except (OSError, RuntimeError) as error:
        raise PeerdError(f"cannot listen on {address}: {_obstacle(error, address.port)}") from None
    return Address(address.host, port)


def _obstacle(error: OSError | RuntimeError, port: int) -> str:
    if isinstance(error, socket.gaierror) or (isinstance(error, OSError) and error.errno == errno.EADDRNOTAVAIL):
        return (
            "that is not an address of this machine. "
            f"If a router or a container passes it on, run `peerd set listen=0.0.0.0:{port}`."
        )
    cause = error.strerror if isinstance(error, OSError) else "Address already in use"
    return f"{cause}. Free the port, or move the site to another with `peerd set --address HOST:PORT`."


def _cannot_bind(family: socket.AddressFamily, host: str, port: int) -> OSError | None:
    """gRPC does not say why it cannot bind, nor that it bound only some of a name's addresses."""
    try:
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except OSError as error:
        return error
    return None


def _recover(site: SiteContext) -> None:
    """A store that is damaged or full must not keep the daemon from starting, or nothing could be dropped from it."""
    try:
        with site.database.writing() as connection:
            rounds.fail_unfinished(connection, site.name)
    except PeerdError as error:
        log.error("store not usable", extra={"cause": str(error)})


def _gauges(site: SiteContext, scheduler: Scheduler) -> dict[str, tuple[str, float]]:
    membership, running = site.config.membership(), scheduler.running(site.name)
    queued = sum(one.queued for one in running)
    gauges: dict[str, tuple[str, float]] = {
        "rounds_running": ("Rounds that run here now.", len(running) - queued),
        "rounds_queued": ("Rounds that wait for their turn here.", queued),
        "members": ("Sites in the mesh, this one included.", len(membership.sites)),
        "certificate_expiry_timestamp_seconds": (
            "When this site's certificate expires.",
            membership.own.expires.timestamp(),
        ),
    }
    with suppress(OSError):
        gauges["store_bytes"] = ("The size of the store's file.", site.database.path.stat().st_size)
    return gauges


async def _check_health(call: Call, request: health_pb2.HealthCheckRequest) -> health_pb2.HealthCheckResponse:
    response = _health_of(request)
    if response.status != response.SERVING:
        await call.context.abort(grpc.StatusCode.NOT_FOUND, "no such service")
    return response


async def _watch_health(call: Call, request: health_pb2.HealthCheckRequest) -> None:
    await call.context.write(_health_of(request))
    # The status never changes while the server runs.
    await asyncio.Event().wait()


def _health_of(request: health_pb2.HealthCheckRequest) -> health_pb2.HealthCheckResponse:
    known = request.service in ("", _PEER.full_name, _CONTROL.full_name)
    return health_pb2.HealthCheckResponse(status="SERVING" if known else "SERVICE_UNKNOWN")
