"""Prints a benchmark's figures as a Markdown table."""


def print_table(title, header, rows):
    """Numbers are rounded to whole ones: pass others as text."""
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cell if isinstance(cell, str) else f"{cell:,.0f}" for cell in row) + " |")
