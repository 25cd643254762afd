"""A site's settings.toml. Reading it reports every mistake at once, and touches no network."""

import difflib
import json
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from peerd.errors import InputError
from peerd.limits import MAX_LEAST_GROUP
from peerd.memory import default_budget, read_size
from peerd.protocols.registry import PRIVATE_PROTOCOL, PROTOCOLS
from peerd.site.identity.addresses import Address, check_name
from peerd.site.policy import EVERY, Policy, Sharing

READ_AT_START = ("listen", "metrics", "log_level")
_LOG_LEVELS = ("debug", "info", "warning", "error")


@dataclass(frozen=True)
class Settings:
    listen: Address
    metrics: Address | None
    patience_seconds: int
    memory: int
    """In bytes."""
    log_level: str
    keep_baskets_days: int
    keep_rounds_days: int
    policy: Policy


def _address_or_nothing(value: object, key: str) -> Address | None:
    return None if value == "" else Address.read(value, key)


def _integer(least: int, most: int, value: object, key: str) -> int:
    if type(value) is not int or not least <= value <= most:
        raise InputError(f"{key} must be a whole number from {least:,} to {most:,}, not {value!r}")
    return value


def _boolean(value: object, key: str) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{key} must be true or false, not {value!r}")
    return value


def _memory(value: object, key: str) -> int:
    try:
        return default_budget() if value == "auto" else read_size(str(value))
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def _one_of(choices: Sequence[str], value: object, key: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{key} takes {', '.join(choices)}, not {value!r}")
    return value


def _list_of(read: Callable[[object, str], str], value: object, key: str) -> frozenset[str]:
    if not isinstance(value, list):
        raise InputError(f'{key} must be a list such as ["a", "b"], not {value!r}')
    return frozenset(read(entry, key) for entry in value)


def _names(value: object, key: str) -> frozenset[str]:
    return _list_of(check_name, value, key)


def _sharing(value: object, key: str) -> Sharing:
    return Sharing.UNSET if value == "" else Sharing(_one_of((Sharing.OPEN, Sharing.PRIVATE), value, key))


@dataclass(frozen=True)
class _Setting:
    meaning: str
    read: Callable[[object, str], object]
    default: object


_SETTINGS = {
    "sharing": _Setting(
        '"open" if the members may see this site\'s data, or "private". Until it is chosen, no round with others runs.',
        _sharing,
        "",
    ),
    "listen": _Setting("Where the daemon listens.", Address.read, None),
    "metrics": _Setting('HOST:PORT for Prometheus metrics over plain HTTP; "" for none.', _address_or_nothing, ""),
    "log_level": _Setting("debug, info, warning or error.", partial(_one_of, _LOG_LEVELS), "info"),
    "patience_seconds": _Setting(
        "How long a site may be silent before the round fails.", partial(_integer, 2, 3600), 15
    ),
    "memory": _Setting(
        'The most that the daemon may use, such as "2GB"; "auto" for half of what the machine or its cgroup allows.',
        _memory,
        "auto",
    ),
    "keep_baskets_days": _Setting(
        "Delete baskets older than this many days; 0 keeps them.", partial(_integer, 0, 36500), 0
    ),
    "keep_rounds_days": _Setting("The same for rounds, with their results.", partial(_integer, 0, 36500), 0),
    "policy.datasets": _Setting('The data sets that rounds may read; "*" stands for all.', _names, [EVERY]),
    "policy.askers": _Setting(
        'Who may ask, besides this site\'s operator: "north" is that site\'s operator, "ana@north" an analyst there, '
        '"*@north" all of them, and "*" everyone.',
        _names,
        [EVERY],
    ),
    "policy.approve_every_round": _Setting(
        "Whether every round that another asks waits for `peerd approve` here.", _boolean, False
    ),
    "policy.rounds_per_day": _Setting(
        "The most rounds that one asker gets in 24 hours; 0 for no limit.", partial(_integer, 0, 10**9), 0
    ),
    "policy.longest_itemset": _Setting(
        "The most items in an itemset that a round may count; 0 for no limit.", partial(_integer, 0, 10**9), 0
    ),
    "policy.least_threshold": _Setting(
        "Refuse a round in which fewer baskets than this make an itemset frequent here.", partial(_integer, 1, 10**9), 1
    ),
    "policy.least_group": _Setting(
        "At a private site, the floor: whichever site is left out, the others hold a released itemset this often.",
        partial(_integer, 1, MAX_LEAST_GROUP),
        10,
    ),
    "policy.protocols": _Setting(
        "At an open site, the protocols that it takes part in.",
        partial(_list_of, partial(_one_of, PROTOCOLS)),
        list(PROTOCOLS),
    ),
    "policy.per_site_figures": _Setting(
        "At an open site, whether a round with --by-site gets its own counts.", _boolean, True
    ),
    "policy.allow_without": _Setting(
        "At an open site, whether it takes part in a round that leaves a member out.", _boolean, True
    ),
    "policy.read_all_results": _Setting(
        'The analysts who may read every result here, and not only their own; "*" stands for all.', _names, []
    ),
}


def flatten(table: Mapping[str, Any]) -> dict[str, Any]:
    """The values that a file gives, by dotted key."""
    policy = table.get("policy")
    if not isinstance(policy, dict):
        return dict(table)
    rest = {key: value for key, value in table.items() if key != "policy"}
    return rest | {f"policy.{key}": value for key, value in policy.items()}


def upgraded(given: Mapping[str, Any]) -> dict[str, Any]:
    """A file from before `sharing`: `init --private` then allowed only that protocol, and `least_change` is gone."""
    kept = {key: value for key, value in given.items() if key != "policy.least_change"}
    if "sharing" not in kept and kept.get("policy.protocols") == [PRIVATE_PROTOCOL]:
        del kept["policy.protocols"]
        kept["sharing"] = Sharing.PRIVATE.value
    return kept


def with_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    return {key: given.get(key, setting.default) for key, setting in _SETTINGS.items()}


def read_settings(given: Mapping[str, Any]) -> Settings:
    """The error has a line for each mistake."""
    mistakes = []
    for key in sorted(given.keys() - _SETTINGS.keys()):
        near = difflib.get_close_matches(key, _SETTINGS, 1)
        mistakes.append(f"there is no setting {key}" + (f"; did you mean {near[0]}?" if near else ""))
    values: dict[str, Any] = {}
    for key, value in with_defaults(given).items():
        try:
            values[key] = _SETTINGS[key].read(value, key)
        except InputError as mistake:
            mistakes.append(f"{key} is missing" if value is None else str(mistake))
    if mistakes:
        raise InputError("\n".join(mistakes))
    policy = {key.removeprefix("policy."): values.pop(key) for key in _SETTINGS if key.startswith("policy.")}
    sharing = values.pop("sharing")
    return Settings(**values, policy=Policy(sharing, **policy))


def read_assignment(text: str) -> tuple[str, object]:
    """KEY=VALUE from a command line. Quotes are optional, and a list may be written a,b."""
    key, equals, text_value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"write KEY=VALUE, such as policy.least_threshold=10, not {text!r}")
    if key in _SETTINGS and isinstance(_SETTINGS[key].default, list) and not text_value.startswith("["):
        return key, [entry.strip() for entry in text_value.split(",") if entry.strip()]
    try:
        return key, tomllib.loads(f"value = {text_value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, text_value


def listen_after_move(given: Mapping[str, Any], old: Address, new: Address) -> dict[str, object]:
    """The change that a new address on the card calls for: `listen` follows it as far as it matched the old one."""
    listen = Address.read(given.get("listen"), "listen")
    moved = Address(new.host if listen.host == old.host else listen.host, new.port)
    return {"listen": str(moved)} if listen.port == old.port and moved != listen else {}


def render(given: Mapping[str, Any]) -> str:
    """The text of a settings file: every setting explained, and those left at their default commented out."""
    blocks = []
    for key, value in with_defaults(given).items():
        section, _, name = key.rpartition(".")
        if section and f"[{section}]" not in blocks:
            blocks.append(f"[{section}]")
        # For these strings, numbers, switches and lists, JSON is also TOML, and stays on one line.
        line = f"{name} = {json.dumps(value, ensure_ascii=False)}"
        meaning = _SETTINGS[key].meaning + " A change needs a restart." * (key in READ_AT_START)
        blocks.append(f"# {meaning}\n{'' if key in given else '# '}{line}")
    return "\n\n".join(blocks) + "\n"
