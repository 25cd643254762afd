"""Mines on throw-away daemons that Ray places on its nodes. Ray starts and ends them; the round is theirs alone."""

import logging
import os
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError, RayTaskError

from peerd.errors import Code, PeerdError, RoundError
from peerd.mesh.ray_site import RaySite
from peerd.mining.query import Query
from peerd.protocols.core.outcome import Outcome
from peerd.readers.options import ReadOptions
from peerd.readers.summary import ReadSummary
from peerd.site.identity.addresses import Address
from peerd.site.rpc.control_client import OnProgress

Value = TypeVar("Value")

PLACING_SECONDS = 120
# A node without CPUs, as a head often is, takes no site and need not see the files.
_A_NODE_WITH_CPUS = 0.01
_CONNECTING_SECONDS = 5
_POLL_SECONDS = 0.25
_NODE_ADVICE = "Look at its node with `ray status`, and mine again."
# Ray would kill the daemon along with its actor. Left alone, it notices, removes its folder and goes.
_SPARE_THE_DAEMON = {"env_vars": {"RAY_kill_child_processes_on_worker_exit": "false"}}


@contextmanager
def joined(address: str) -> Iterator[int]:
    """Gives the number of nodes that can take a site. A program that has joined a cluster by itself stays in it."""
    ours = not ray.is_initialized()
    if ours:
        _join(address)
    try:
        yield sum(1 for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU"))
    finally:
        if ours:
            ray.shutdown()


def _join(address: str) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        if address != "auto":
            head = Address.read(address.removeprefix("ray://"), "--ray, unless it is `auto`,")
            # Ray itself would keep trying for minutes.
            socket.create_connection((head.host, head.port), _CONNECTING_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, RayError) as error:
        raise PeerdError(f"cannot join a Ray cluster at {address}: {error}") from None


def on_a_node(function: Callable[..., Value], *arguments: object) -> Value:
    task: Any = ray.remote(function)
    call = task.options(num_cpus=_A_NODE_WITH_CPUS).remote(*arguments)
    if not ray.wait([call], timeout=PLACING_SECONDS)[0]:
        raise PeerdError(f"no Ray node listed the inputs in {PLACING_SECONDS} s. See `ray status`.")
    value: Value = _value("that lists the inputs", call)
    return value


def mine_on_ray(
    files: Mapping[str, Sequence[Any]],
    options: ReadOptions,
    query: Query,
    on_read: Callable[[ReadSummary], None],
    on_progress: OnProgress | None = None,
) -> Outcome:
    """`files` has each site's paths and shares of part files. The first site by name starts the round."""
    actor: Any = ray.remote(RaySite)
    placed = actor.options(scheduling_strategy="SPREAD", max_concurrency=2, runtime_env=_SPARE_THE_DAEMON)
    sites = {name: placed.remote() for name in sorted(files)}
    try:
        starts = {name: site.start.remote(name) for name, site in sites.items()}
        if ray.wait(list(starts.values()), num_returns=len(starts), timeout=PLACING_SECONDS)[1]:
            raise PeerdError(f"Ray found no free CPU for a site in {PLACING_SECONDS} s. See `ray status`.")
        cards = list(_as_they_end(starts))
        list(_as_they_end({name: site.trust.remote(cards) for name, site in sites.items()}))
        for summaries in _as_they_end({name: site.ingest.remote(files[name], options) for name, site in sites.items()}):
            for summary in summaries:
                on_read(summary)
        return replace(_run_round(min(sites), sites[min(sites)], query, on_progress), round_id=None, dataset=None)
    except RoundError as error:
        # The usual advice is for a mesh that outlives the round.
        error.advice = _NODE_ADVICE if error.code is Code.UNREACHABLE else ""
        raise
    finally:
        for site in sites.values():
            ray.kill(site)


def _run_round(name: str, starter: Any, query: Query, on_progress: OnProgress | None) -> Outcome:
    call, shown = starter.mine.remote(query), None
    while on_progress and not ray.wait([call], timeout=_POLL_SECONDS)[0]:
        if (latest := _value(name, starter.progress.remote())) != shown:
            on_progress(shown := latest)
    outcome: Outcome = _value(name, call)
    return outcome


def _as_they_end(calls: Mapping[str, Any]) -> Iterator[Any]:
    """So that a failure at one site does not wait for the work of the others."""
    names = {call: name for name, call in calls.items()}
    while names:
        [call], _ = ray.wait(list(names))
        yield _value(names.pop(call), call)


def _value(site: str, call: Any) -> Any:
    try:
        return ray.get(call)
    except RayTaskError as error:
        if isinstance(error.cause, PeerdError):
            raise error.cause from None
        raise RoundError(site, f"it met {error.cause!r}. Every node needs this release of peerd.") from None
    except RayError as error:
        # The first line says what was lost, and the last one why.
        lines = str(error).strip().splitlines() or [type(error).__name__]
        raise RoundError(site, f"Ray lost it ({lines[-1].strip()}).", Code.UNREACHABLE, _NODE_ADVICE) from None
