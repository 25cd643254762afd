"""The questions that the benchmarks ask, and the files that they are asked of."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

DATA = Path(os.environ.get("PEERD_DATA", Path(__file__).parents[2] / "shared" / "data"))
GENERATED = Path(os.environ.get("PEERD_GENERATED", Path(__file__).parents[1] / "build" / "generated"))


@dataclass(frozen=True)
class Cell:
    data: str
    """A file of the public data sets, or the name of a Quest data set to generate (N: its items, if not 1,000)."""
    min_count: int
    target: str = "all"
    """all, closed, maximal, or rules (confidence 0.5, one-item consequents)."""

    def __str__(self) -> str:
        return f"{self.data.split('.')[0]} {self.min_count}{'' if self.target == 'all' else ' ' + self.target}"

    @property
    def path(self) -> Path:
        if "." in self.data:
            return DATA / self.data
        path = GENERATED / f"{self.data}.dat"
        if not path.exists():
            GENERATED.mkdir(parents=True, exist_ok=True)
            name, _, items = self.data.partition("N")
            generate = ["generate", name, "--items", items or "1000", "--out", path]
            subprocess.run([sys.executable, "-m", "peerd", *generate], check=True)
        return path


MILLION = [Cell("T10I4D1000K", 100), Cell("T20I6D1000K", 2500)]
DENSE = [Cell("chess.dat", 1279), Cell("connect.dat", 47290), Cell("accidents_first10k.dat", 1200)]
TABLE = [
    *DENSE,
    Cell("retail.dat", 5),
    Cell("T10I4D100K.dat", 5),
    Cell("BMS-WebView-2.dat", 10),
    Cell("onlineretail.dat", 45),
    Cell("T40I10D100K_first10k.dat", 50),
    *MILLION,
    Cell("chess.dat", 1279, "closed"),
    Cell("connect.dat", 13512, "closed"),
    Cell("onlineretail.dat", 45, "closed"),
]
RULES = [Cell("chess.dat", 1918, "rules"), Cell("retail.dat", 9, "rules"), Cell("T10I4D100K.dat", 10, "rules")]
MAXIMAL = [
    Cell("chess.dat", 959, "maximal"),
    Cell("connect.dat", 13512, "maximal"),
    Cell("retail.dat", 5, "maximal"),
    Cell("T10I4D100K.dat", 10, "maximal"),
]
SMALL = [Cell("groceries.csv", 99), Cell("groceries.csv", 10), Cell("groceries.csv", 10, "rules")]
# A check that the speed is not particular to the cells above.
OTHERS = [
    Cell("mushroom.dat", 400),
    Cell("mushroom.dat", 20, "closed"),
    Cell("mushroom.dat", 40, "maximal"),
    Cell("BMS-WebView-1.dat", 36),
    Cell("BMS-WebView-1.dat", 20, "closed"),
    Cell("BMS-WebView-2.dat", 5, "closed"),
    Cell("accidents_first10k.dat", 800, "maximal"),
    Cell("onlineretail.dat", 60, "maximal"),
    Cell("onlineretail.dat", 80, "rules"),
    Cell("retail.dat", 3, "closed"),
    Cell("retail.dat", 882),
    Cell("connect.dat", 60802),
    Cell("T30I8D200K", 400),
    Cell("T30I8D200K", 400, "closed"),
    Cell("T5I2D2M", 20),
    Cell("T15I8D200KN40", 2000),
]
CELLS = [*TABLE, *RULES, *MAXIMAL, *SMALL, *OTHERS]


def chosen(cells: list[Cell], patterns: list[str]) -> list[Cell]:
    """The cells whose name holds any of the patterns; all of them if there is none."""
    return [cell for cell in cells if not patterns or any(pattern in f"{cell}$" for pattern in patterns)]


def read_lists(path: Path) -> list[list[str]]:
    with path.open() as file:
        if path.suffix == ".csv":
            return [[item.strip() for item in line.split(",")] for line in file]
        return [line.split() for line in file]
