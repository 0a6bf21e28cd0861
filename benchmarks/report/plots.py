"""The report's figures. A library has the same colour in every panel."""

import math
import re
from collections import Counter

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from benchmarks.bench import RESIDENT
from benchmarks.report import headline
from benchmarks.report.rows import by_size, contenders, gigabytes_a_second, grouped

_COLOURS = {
    "accy": "#D55E00",
    "copy": "#000000",
    "numpy": "#0072B2",
    "cupy": "#0072B2",
    "torch": "#009E73",
    "pyopencl": "#CC79A7",
    "cub": "#CC79A7",
    "jax": "#E69F00",
}
_LOSS = "#0072B2"
_VARIANTS = [("-", "o"), ("--", "s"), (":", "^")]  # For several calls of one library.


def figures(devices, rows):
    for device, of_device in grouped(rows, "device").items():
        if lines := headline.lines(of_device):
            yield device.replace(":", ""), _headline(f"{device}: {devices.get(device, '')}", lines)
    resident = [row for row in rows if row["section"] == RESIDENT]
    for name, sweep, draw, columns, size in [
        ("bandwidth", "size", _bandwidth, 3, (5, 4.2)),
        ("segments", "segment distribution", _segments, 2, (7.5, 5)),
    ]:
        by_device = grouped([row for row in resident if row.get("sweep") == sweep], "device")
        if by_device:
            yield name, _figure(devices, by_device, draw, columns, size)


def _headline(title, lines):
    figure = Figure((10, 1.2 + 0.26 * len(lines)), layout="constrained")
    axes = figure.add_subplot(title=title, xscale="log")
    speedups = [line.speedup for line in lines]
    bars = axes.barh(
        [line.work for line in lines],
        [speedup - 1 for speedup in speedups],
        left=1,
        color=[_COLOURS["accy"] if speedup >= 1 else _LOSS for speedup in speedups],
    )
    for bar, line in zip(bars, lines, strict=True):
        figure_text = f"{line.speedup:.1f}" if line.speedup >= 1 else f"SLOWER: {line.speedup:.2f}"
        label = f"  {figure_text}, beside {line.peer}"
        axes.text(max(line.speedup, 1), bar.get_center()[1], label, va="center", fontsize=9)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xlabel="times as fast as the fastest library", ylim=(len(lines) - 0.4, -0.6))
    axes.set_xlim(min(*speedups, 1) / 1.2, 30 * max(*speedups, 1))  # The labels need the room.
    axes.spines[["top", "right"]].set_visible(False)
    _plain_numbers(axes.xaxis, [1, 2, 5])
    return figure


def _figure(devices, by_device, draw, most_columns, size):
    """A part for each device, with a panel for each table."""
    parts = {device: grouped(rows, "table") for device, rows in by_device.items()}
    columns = min(most_columns, max(map(len, parts.values())))
    lines = [math.ceil(len(tables) / columns) for tables in parts.values()]
    figure = Figure((max(size[0] * columns, 10), size[1] * sum(lines)), layout="constrained")
    places = figure.subfigures(len(parts), squeeze=False, height_ratios=lines)[:, 0]
    for place, count, (device, tables) in zip(places, lines, parts.items(), strict=True):
        place.suptitle(f"{device}: {devices.get(device, '')}", fontweight="bold")
        for position, (title, rows) in enumerate(tables.items(), 1):
            axes = place.add_subplot(count, columns, position, title=title)
            draw(axes, rows)
            axes.grid(alpha=0.25)
    return figure


def _bandwidth(axes, rows):
    for name, style in _styles(rows):
        timed = [row for row in by_size(rows) if name in row["seconds"]]
        speeds = [gigabytes_a_second(row, name) for row in timed]
        axes.plot([row["elements"] for row in timed], speeds, markersize=3, **style)
    axes.set_xscale("log", base=2)
    axes.set(xlabel="elements", ylabel="GB/s, higher is faster", yscale="log")
    _plain_numbers(axes.yaxis, [1])
    axes.legend(fontsize=9, loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, frameon=False)


def _segments(axes, rows):
    for name, style in _styles(rows):
        times = [1000 * row["seconds"].get(name, math.nan) for row in rows]
        axes.plot(times, [row["row"] for row in rows], **style | {"linestyle": ""}, alpha=0.85)
    size = f"{rows[0]['elements']:,} {rows[0]['dtype']}"
    axes.set(xlabel=f"ms for {size}, lower is faster", xscale="log")
    axes.invert_yaxis()
    _plain_numbers(axes.xaxis, [1, 2, 5])
    axes.legend(fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))


def _styles(rows):
    seen = Counter()
    for name in contenders(rows):
        library = re.match(r"\w*", name)[0]
        line, marker = _VARIANTS[seen[library] % len(_VARIANTS)]
        seen[library] += 1
        style = {"color": _COLOURS.get(library, "grey"), "linestyle": line, "marker": marker}
        emphasis = {"linewidth": 2.5, "zorder": 3} if name == "accy" else {"linewidth": 1.2}
        yield name, style | emphasis | {"label": name}


def _plain_numbers(axis, multiples):
    axis.set_major_locator(LogLocator(subs=multiples))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
