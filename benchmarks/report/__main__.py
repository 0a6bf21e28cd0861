"""Writes Markdown tables and plots beside the JSON that the sweeps saved."""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.report import tables


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="several are joined, as the first")
    files = parser.parse_args(argv).files
    try:
        runs = [json.loads(file.read_text()) for file in files]
        # A benchmark that took pytest-benchmark's own fixture has no row.
        facts = [each["extra_info"] for run in runs for each in run["benchmarks"]]
        rows = [row for row in facts if "table" in row]
        text = tables.document(runs, rows)
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"cannot report on that ({error!r}); give the JSON that `make bench` saves")
    try:
        from benchmarks.report import plots
    except ImportError as error:
        text += f"\nThere are no plots: {error}.\n"
        print(f"No plots ({error}); for them, run: pip install matplotlib")
    else:
        for name, figure in plots.figures(tables.devices_of(runs), rows):
            picture = files[0].with_name(f"{files[0].stem}-{name}.png")
            figure.savefig(picture, dpi=90, bbox_inches="tight")
            text += f"\n![{name}]({picture.name})\n"
            print(f"Wrote {picture}")
    page = files[0].with_suffix(".md")
    page.write_text(text, encoding="utf-8")
    print(f"Wrote {page}")


if __name__ == "__main__":
    main()
