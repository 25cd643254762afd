"""Finds each rival's fastest algorithm and input for a cell, and keeps that and its latest timing in rivals.json.

python benchmarks/rivals.py [PART OF A CELL'S NAME ...]

This runs the trials that the file lacks, and prints them all. Delete the file to start anew.
"""

import json
import sys
from dataclasses import asdict, dataclass, field, replace

import contenders
import rusket  # noqa: F401  (once here, not in each contender's process)
from cells import CELLS, GENERATED, SMALL, Cell, chosen
from contenders import Inputs
from timing import MAX_SECONDS, Failure, Timing, timed

RIVALS = ("pyfim", "rusket", "mlxtend")
_FILE = GENERATED / "rivals.json"


@dataclass(frozen=True)
class Entry:
    """One rival in one cell."""

    outcome: Timing | Failure
    algorithm: str = ""
    form: str = ""
    trials: dict[str, str] = field(default_factory=dict)
    """How each algorithm and input fared."""


def _load() -> dict[str, dict[str, dict]]:
    return json.loads(_FILE.read_text()) if _FILE.exists() else {}


def _save(cell: Cell, entries: dict[str, Entry]) -> None:
    _FILE.parent.mkdir(parents=True, exist_ok=True)
    _FILE.write_text(json.dumps(_load() | {str(cell): {rival: asdict(e) for rival, e in entries.items()}}, indent=1))


def _entry(outcome: dict, **others) -> Entry:
    if "kind" in outcome:
        return Entry(Failure(**outcome), **others)
    return Entry(Timing(**outcome | {"totals": tuple(outcome["totals"])}), **others)


def _trial(cell: Cell, inputs: Inputs, rival: str) -> Entry:
    """The rival's fastest way. If none gives an answer, the failure names each kind that occurred."""
    best, trials, failures = None, {}, {}
    for entrant in (entrant for entrant in contenders.rivals(cell, inputs) if entrant.miner == rival):
        # A first run also pays for memory that the process has never touched.
        patience = min(MAX_SECONDS, 3 * min(best.outcome.runs) + 0.2) if best else MAX_SECONDS
        outcome, name = timed(entrant, inputs, 2, patience), f"{entrant.algorithm}, {entrant.form}"
        if isinstance(outcome, Failure):
            failures.setdefault(outcome.kind, outcome.detail)
            trials[name] = f"{outcome.kind} {outcome.detail}".strip()
            continue
        trials[name] = f"{min(outcome.runs):.3g} s"
        if not best or min(outcome.runs) < min(best.outcome.runs):
            best = Entry(outcome, entrant.algorithm, entrant.form)
    if not trials:
        return Entry(Failure("not run" if rival == "mlxtend" and cell not in SMALL else "cannot answer"))
    failure = Failure(" or ".join(failures), "; ".join(filter(None, failures.values())))
    return replace(best or Entry(failure), trials=trials)


def remembered(cell: Cell, inputs: Inputs | None = None) -> dict[str, Entry]:
    """Runs the trials first if the file has none for this cell."""
    if str(cell) not in _load():
        inputs = inputs or Inputs(cell)
        _save(cell, {rival: _trial(cell, inputs, rival) for rival in RIVALS})
    return {rival: _entry(**saved) for rival, saved in _load()[str(cell)].items()}


def timed_again(cell: Cell, inputs: Inputs, runs: int) -> dict[str, Entry]:
    """Times each rival's chosen algorithm. One that gave no answer in the trials is not run again."""
    entries = remembered(cell, inputs)
    for entrant in contenders.rivals(cell, inputs):
        entry = entries[entrant.miner]
        if (entry.algorithm, entry.form) == (entrant.algorithm, entrant.form):
            entries[entrant.miner] = replace(entry, outcome=timed(entrant, inputs, runs))
    _save(cell, entries)
    return entries


def fastest(entries: dict[str, Entry]) -> Entry:
    answered = (entry for entry in entries.values() if isinstance(entry.outcome, Timing))
    return min(answered, key=lambda entry: entry.outcome.seconds)


def fastest_algorithm(cell: Cell, rival: str) -> str:
    return remembered(cell)[rival].algorithm


def check(cell: Cell, ours: Timing, entries: dict[str, Entry]) -> None:
    """Stops the benchmark unless peerd's answer is pyfim's."""
    theirs = entries["pyfim"].outcome
    if isinstance(theirs, Failure):
        sys.exit(f"{cell}: pyfim gave no answer to check peerd's with: {theirs.kind} {theirs.detail}")
    if ours.totals != theirs.totals:
        sys.exit(f"{cell}: peerd's totals are {ours.totals}, but pyfim's are {theirs.totals}")


if __name__ == "__main__":
    for each in chosen(CELLS, sys.argv[1:]):
        for miner, found in remembered(each).items():
            for way, fared in found.trials.items():
                print(f"{each}: {miner} {way}: {fared}", flush=True)
