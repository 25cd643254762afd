"""The files that a result is to be saved in."""

import json
import os
from dataclasses import dataclass, fields
from pathlib import Path

from peerd.errors import InputError
from peerd.files import check_not_an_input, check_writable, whole_file
from peerd.results.output.writers import check_table_path
from peerd.results.result import PathLike, Result


def _check_path(option: str, path: Path) -> None:
    if option == "report":
        from peerd.results.report import check_report_path

        check_report_path(path)
    else:
        (check_writable if option == "stats" else check_table_path)(path)


@dataclass(frozen=True)
class OutputFiles:
    """Checked when made, so that a bad path fails before the mining and not after it."""

    itemsets: PathLike | None = None
    rules: PathLike | None = None
    stats: PathLike | None = None
    report: PathLike | None = None

    def __post_init__(self) -> None:
        for option, path in self.paths.items():
            _check_path(option, path)
        if len({path.resolve() for path in self.paths.values()}) < len(self.paths):
            raise InputError("two outputs name the same file: give each its own")

    @property
    def paths(self) -> dict[str, Path]:
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        for option, path in given.items():
            if not isinstance(path, str | os.PathLike | None):
                raise InputError(f"{option} is the path of a file to write, not {path!r}")
        return {option: Path(path) for option, path in given.items() if path is not None}

    def check_apart_from(self, *sources: object) -> None:
        for option, path in self.paths.items():
            check_not_an_input(f"--{option}", path, sources)

    def write(self, result: Result) -> int | None:
        """Returns the number of rules saved, if they were. Rules go first, since they most often exceed a limit."""
        rules = None if self.rules is None else result.write_rules(self.rules)
        if self.report is not None:
            result.write_report(self.report)
        if self.itemsets is not None:
            result.write_itemsets(self.itemsets)
        if self.stats is not None:
            text = json.dumps(result.stats, indent=2)
            with whole_file(self.stats) as file:
                file.write(f"{text}\n".encode())
        return rules
