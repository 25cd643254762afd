"""The files that a result is to be saved in."""

import json
import os
from dataclasses import dataclass, fields
from pathlib import Path

from peerd.errors import InputError
from peerd.files import check_writable, whole_file
from peerd.results.result import Result
from peerd.results.writers import check_table_path

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class OutputFiles:
    """Checked when made, so that a slip shows before the mining and not after it."""

    itemsets: PathLike | None = None
    rules: PathLike | None = None
    stats: PathLike | None = None

    def __post_init__(self) -> None:
        for option, path in self.paths.items():
            (check_table_path if option in ("itemsets", "rules") else check_writable)(path)
        if len({path.resolve() for path in self.paths.values()}) < len(self.paths):
            raise InputError("two outputs name the same file: give each its own")

    @property
    def paths(self) -> dict[str, Path]:
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return {option: Path(path) for option, path in given.items() if path is not None}

    def check_apart_from(self, source: object) -> None:
        if isinstance(source, str | os.PathLike) and os.path.isfile(source):  # noqa: PTH113
            for option, path in self.paths.items():
                if path.exists() and path.samefile(source):
                    raise InputError(f"--{option} would overwrite the input {path}: choose another name")

    def write(self, result: Result) -> None:
        if self.rules is not None:
            result.answer.keep()
        if self.itemsets is not None:
            result.write_itemsets(self.itemsets)
        if self.rules is not None:
            result.write_rules(self.rules)
        if self.stats is not None:
            with whole_file(self.stats) as file:
                file.write(f"{json.dumps(result.stats, indent=2)}\n".encode())
