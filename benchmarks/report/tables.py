"""The report's Markdown."""

import math

from benchmarks.report import headline, targets
from benchmarks.report.rows import by_size, contenders, gigabytes_a_second, grouped

_KEY = """\
Under another call's name is accy's time over that call's, so **below 1 accy is faster**. It is the
median over rounds in which the calls take turns, on the same data; a slow rival sits out the later
rounds. GB/s counts the bytes of arguments and result, and the copy reads and writes as many.
† marks a peer whose result is less accurate than accy promises, or differs for an empty segment.
A first call is timed by the wall clock, with the download of its result.

Unless a table says otherwise, segments have Zipf lengths (exponent 2) and int32 offsets, whose
check is included; ids are shuffled, keys uniform and matrices about square; masks keep half."""


def document(runs, rows):
    blocks = ["# Benchmarks", _heading(runs), _KEY]
    if gaps := _gaps(runs, rows):
        blocks += ["## Not measured", "\n".join(f"- {gap}" for gap in gaps)]
    for device, of_device in grouped(rows, "device").items():
        if lines := headline.lines(of_device):
            blocks += [f"## {device}: Beside the fastest library", _headline(lines)]
        if outcomes := [*targets.outcomes(of_device)]:
            blocks += [
                f"## {device}: Targets",
                _targets(outcomes, runs[0]["machine_info"]["cores"]),
            ]
        for section, of_section in sorted(grouped(of_device, "section").items(), key=_most_rows):
            blocks.append(f"## {device}: {section}")
            for title, of_table in sorted(grouped(of_section, "table").items()):
                blocks += [f"### {title}", *_tables(of_table)]
    return "\n\n".join(blocks) + "\n"


def devices_of(runs):
    return {k: v for run in runs for k, v in run["machine_info"]["devices"].items()}


def _most_rows(group):
    return -len(group[1])


def _heading(runs):
    machine, commit = runs[0]["machine_info"], runs[0]["commit_info"]
    peers = {k: v for run in runs for k, v in run["peers"].items()}
    changed = ", with changes" if commit.get("dirty") else ""
    facts = {
        "processor": f"{machine['cpu'].get('brand_raw', 'unknown')}, {machine['cores']} cores",
        **devices_of(runs),
        "system": f"{machine['system']} {machine['release']}, Python {machine['python_version']}",
        "accy": f"{machine['accy']}, commit {commit['id'][:12]}{changed}",
        **{f"peer {name}": version for name, version in peers.items()},
        "run": f"{runs[0]['sweep']} sweep, {runs[0]['datetime'][:10]}",
    }
    return _markdown(["what", "which"], facts.items())


def _gaps(runs, rows):
    failures = {}
    for row in rows:
        for failure in row.get("failures", {}).items():
            failures.setdefault(failure, set()).add(f"{row['device']} {row['table']}")
    return [line for run in runs for line in run["unmeasured"]] + [
        f"**{name} failed** in {', '.join(sorted(where))}: {error}"
        for (name, error), where in failures.items()
    ]


def _headline(lines):
    cells = [
        (
            line.work,
            _input(line.row),
            _milliseconds(line.row, "accy"),
            _figure(line.speedup),
            line.peer + " †" * (line.peer in line.row.get("inexact", ())),
        )
        for line in lines
    ]
    return _markdown(["work", "input", "accy, ms", "times as fast", "as"], cells)


def _targets(outcomes, cores):
    cells = [
        (
            each.row["row"],
            _milliseconds(each.row, "accy"),
            _figure(each.speedup),
            each.rival,
            _figure(each.goal) + ("" if each.margin >= 1 else ", **missed**"),
            f"{each.serial_share(cores):.0%}" if cores > 1 else "",
        )
        for each in outcomes
    ]
    return _markdown(["work", "accy, ms", "times as fast", "as", "target", "serial share"], cells)


def _tables(rows):
    sweep = rows[0].get("sweep")
    if sweep == "schedule":
        return map(_a_line_for_each_call, rows)
    return [_a_line_for_each_row(by_size(rows) if sweep == "size" else rows)]


def _a_line_for_each_row(rows):
    ours, *others = contenders(rows)
    columns = {
        "case": [row["row"] for row in rows],
        "input": [_input(row) for row in rows],
        f"{ours}, ms": [_milliseconds(row, ours) for row in rows],
        "GB/s": [_figure(gigabytes_a_second(row, ours)) if "bytes" in row else "" for row in rows],
        "rounds": [str(row["rounds"].get(ours, "")) for row in rows],
        **{name: [_ratio(row, name) for row in rows] for name in others},
        f"{ours}, peak MB": [_peak(row, [ours]) for row in rows],
        "least other peak, MB": [_peak(row, others) for row in rows],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    return _markdown(shown, zip(*shown.values(), strict=True))


def _a_line_for_each_call(row):
    lines = [
        (name, _milliseconds(row, name), str(row["rounds"][name]), _ratio(row, name))
        for name in row["seconds"]
    ]
    table = _markdown(["call", "ms", "rounds", "accy over it"], lines)
    return f"{_input(row)}. The default is {row['row']}.\n\n{table}"


def _input(row):
    if "elements" not in row:
        return ""
    power = math.log2(row["elements"])
    size = f"2^{power:.0f}" if power.is_integer() else f"{row['elements']:,}"
    return f"{size} {row['dtype']}"


def _milliseconds(row, name):
    return _figure(1000 * row["seconds"][name]) if name in row["seconds"] else ""


def _peak(row, names):
    peaks = [peak for name, peak in row.get("peak_bytes", {}).items() if name in names]
    return _figure(min(peaks) / 1e6) if peaks else ""


def _ratio(row, name):
    if name not in row["ratios"]:
        return "failed" if name in row.get("failures", ()) else ""
    return _figure(row["ratios"][name]) + (" †" if name in row.get("inexact", ()) else "")


def _figure(value):
    """Three digits, or two below 1, and never an exponent."""
    decimals = (2 if value >= 1 else 1) - math.floor(math.log10(float(f"{value:.3g}")))
    return f"{value:,.{max(decimals, 0)}f}"


def _markdown(header, lines):
    lines = [header, ["---"] * len(header), *lines]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
