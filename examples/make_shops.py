"""Writes the synthetic baskets in examples/shops: `python examples/make_shops.py [FOLDER]`.

A customer comes with a few errands and picks up some staples. Each shop has errands that are its own speciality.
"""

import random
import sys
from pathlib import Path

STAPLES = {"milk": 0.3, "bread": 0.26, "bananas": 0.2, "eggs": 0.16, "apples": 0.14, "yoghurt": 0.1, "rice": 0.05}
ERRANDS = {
    "pasta night": {"spaghetti": 0.95, "tinned tomatoes": 0.8, "parmesan": 0.55},
    "breakfast": {"coffee": 0.85, "croissants": 0.6, "jam": 0.4},
    "baking": {"flour": 0.95, "sugar": 0.75, "eggs": 0.8},
    "tacos": {"tortillas": 0.95, "avocados": 0.7},
    "barbecue": {"charcoal": 0.7, "sausages": 0.95},
    "drinks": {"gin": 0.7, "tonic": 0.95},
    "baby": {"nappies": 0.9, "wipes": 0.7},
}
USUAL_CHANCE = 0.05
SPECIALITY_CHANCE = 0.16
STRAY_CHANCE = 0.02
SHOPS = {"north": (1200, ["baking", "baby"]), "south": (900, ["barbecue", "tacos"]), "west": (600, ["drinks"])}


def basket(rng: random.Random, specialities: list[str]) -> list[str]:
    items = {item for item, chance in STAPLES.items() if rng.random() < chance}
    for errand, wanted in ERRANDS.items():
        on_it = rng.random() < (SPECIALITY_CHANCE if errand in specialities else USUAL_CHANCE)
        items |= {item for item, chance in wanted.items() if rng.random() < (chance if on_it else STRAY_CHANCE)}
    return sorted(items) or basket(rng, specialities)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for shop, (size, specialities) in SHOPS.items():
        rng = random.Random(shop)
        lines = (",".join(basket(rng, specialities)) + "\n" for _ in range(size))
        (folder / f"{shop}.csv").write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("shops"))
