"""Prints a benchmark's figures as a Markdown table."""

import statistics


def print_row(row):
    """Numbers are rounded to whole ones: pass others as text."""
    print("| " + " | ".join(cell if isinstance(cell, str) else f"{cell:,.0f}" for cell in row) + " |", flush=True)


def print_header(title, header):
    print(f"\n{title}\n")
    print_row(header)
    print_row(["---"] * len(header))


def print_table(title, header, rows):
    print_header(title, header)
    for row in rows:
        print_row(row)


def print_ratios(subject, ratios, cells):
    """Sums up a column of ratios to the fastest rival. `cells` also counts those with no answer, and so no ratio."""
    faster = sum(ratio > 1 for ratio in ratios)
    line = f"- {subject}: faster in {faster} of {cells} cells, slower in {len(ratios) - faster}"
    line += f", no answer in {cells - len(ratios)}."
    if ratios:
        mean = statistics.geometric_mean(ratios)
        line += f" Geometric mean of those answered {mean:.2f}×, worst {min(ratios):.3g}×, best {max(ratios):.3g}×."
    print(line, flush=True)
