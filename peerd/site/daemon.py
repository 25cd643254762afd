"""Starts a site's server, and stops it cleanly."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from peerd import __version__
from peerd.errors import PeerdError
from peerd.records.approvals import RESTORE
from peerd.site.config.home import Home
from peerd.site.config.lock import locked
from peerd.site.consent.pending import pending
from peerd.site.context import SiteContext
from peerd.site.identity.addresses import Address
from peerd.site.maintenance import Maintenance
from peerd.site.policy import CHOICE_NEEDED, Sharing
from peerd.site.rounds.scheduler import Scheduler
from peerd.site.rpc.heartbeat import BEAT_SECONDS
from peerd.site.rpc.server import build_server
from peerd.site.runtime.logs import log, log_as_json
from peerd.site.store import rounds

_GRACE_SECONDS = 2


def serve(home: Home) -> None:
    """Runs in the foreground until SIGTERM, Ctrl-C or a hang-up."""
    home.check()
    log_as_json(home.card().name, home.settings().log_level)

    async def until_stopped() -> None:
        stopped = asyncio.Event()
        under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        for number in (signal.SIGTERM, signal.SIGINT, *([] if under_nohup else [signal.SIGHUP])):
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        async with serving(home):
            await stopped.wait()

    asyncio.run(until_stopped())


@asynccontextmanager
async def serving(home: Home, *, throwaway: bool = False) -> AsyncIterator[Address]:
    """Gives the address listened on, which tells the port if the settings say 0."""
    with locked(home.folder) as announce, closing((site := SiteContext(home, throwaway)).database):
        settings = site.config.settings()
        scheduler, maintenance = Scheduler(site), Maintenance(site)
        server, address, relaying = build_server(site, scheduler, maintenance, settings.listen)
        if settings.metrics:
            site.metrics.publish(settings.metrics, lambda: _gauges(site, scheduler))
        _recover(site)
        await server.start()
        announce(address)
        log.info("serving", extra={"listen": str(address), "release": __version__})
        if site.is_restored:
            log.warning("approval needed", extra={"request": RESTORE})
        if settings.policy.sharing is Sharing.UNSET:
            log.warning("sharing not chosen", extra={"cause": CHOICE_NEEDED})
        # What was made so far lasts, so the collector need never look at it again.
        gc.freeze()
        maintaining = asyncio.create_task(maintenance.run())
        spreading = asyncio.create_task(site.spreader.run())
        try:
            async with relaying:
                try:
                    yield address
                finally:
                    await scheduler.close()
        finally:
            spreading.cancel()
            await server.stop(_GRACE_SECONDS)
            await site.channels.close()
            # The server has cut its calls off, and logs an error for each that has not ended when the loop closes.
            if site.calls:
                await asyncio.wait(site.calls, timeout=BEAT_SECONDS + 1)
            maintaining.cancel()
            log.info("stopped")


def _recover(site: SiteContext) -> None:
    """A store that is damaged or full must not keep the daemon from starting, or nothing could be dropped from it."""
    try:
        with site.database.writing() as connection:
            rounds.fail_unfinished(connection, site.name)
        site.record_config()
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
    with suppress(PeerdError):
        gauges["approvals_pending"] = ("Requests that wait for the operator here.", len(pending(site)))
    with suppress(OSError):
        files = [site.database.path, *site.store.files.folder.iterdir()]
        gauges["store_bytes"] = ("The size of the store's files.", sum(file.stat().st_size for file in files))
    return gauges
