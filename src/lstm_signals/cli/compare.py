"""`lstm-signals compare`: run folders side by side."""

import argparse
from pathlib import Path

from ..reporting.comparison import SCORES_FILE, Comparison
from ..settings import Settings
from .printing import Printer


def run(settings: Settings, options: argparse.Namespace) -> int:
    out = options.out or Path("reports", "comparison")
    # reports/* also matches an earlier comparison.
    comparison = Comparison([folder for folder in options.folders if not (folder / SCORES_FILE).exists()])
    comparison.save(out)

    printer, tables = Printer(), comparison.tables(out)
    printer.paragraph(f"{len(comparison.runs)} runs:", f"{comparison.caption}.")
    printer.table(tables["scores"])
    printer.paragraph("Settings that differ:", "" if comparison.differing else "none.")
    for row in tables["settings"].rows if comparison.differing else ():
        pairs = zip(comparison.differing, row.cells, strict=True)
        printer.line(f"{row.label}: " + ", ".join(f"{key} {cell.text}" for key, cell in pairs))
    printer.verdict(comparison.headline, comparison.findings)
    print(f"\nReport: {out / 'report.html'}")
    return 0
