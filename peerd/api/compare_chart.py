"""Draws a comparison of protocols."""

from importlib.util import find_spec
from pathlib import Path

from peerd.api.compare import Comparison, per_site
from peerd.errors import InputError
from peerd.files import check_writable, whole_file

_FORMATS = (".png", ".svg", ".pdf")


def check_chart_path(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"--chart must end in {' or '.join(_FORMATS)}, not {path.name!r}")
    if not find_spec("matplotlib"):
        raise InputError("--chart needs matplotlib: pip install 'peerd[charts]'")
    check_writable(path)


def save_chart(comparison: Comparison, path: Path) -> None:
    check_chart_path(path)
    from matplotlib.figure import Figure

    runs = sorted(comparison.stats, key=lambda run: -per_site(run, "bytes_sent"))
    panels = {
        "KB sent per site": [per_site(run, "bytes_sent") / 1000 for run in runs],
        "Messages per site": [per_site(run, "messages_sent") for run in runs],
        "Counts per site": [per_site(run, "counts_sent") for run in runs],
        "Modelled seconds": [run["modelled_seconds"] for run in runs],
    }
    figure = Figure(figsize=(12, 1.4 + 0.35 * len(runs)), layout="constrained")
    for axes, (title, values) in zip(figure.subplots(1, len(panels), sharey=True), panels.items(), strict=True):
        bars = axes.barh([run["protocol"] for run in runs], values, color="#3b6ea5")
        axes.bar_label(bars, [f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values], padding=3)
        axes.set(title=title, xticks=[], xlim=(0, 1.3 * max(values) or 1))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    first = runs[0]
    figure.suptitle(
        f"{first['baskets']:,} baskets at {len(first['sites']):,} sites, minimum count {first['min_count']:,}"
    )
    with whole_file(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)
