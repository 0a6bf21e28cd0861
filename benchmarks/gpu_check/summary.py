"""The page that says how each step went, how fast the main work is, and what was left out."""

import re
from collections import Counter, defaultdict

from benchmarks.gpu_check.steps import FAILED, LEFT_OUT, PASSED_SO_FAR, RUNNING, TIMED_OUT

_COUNT = re.compile(r"(\d+) (chosen|passed|failed|errors?|calls were right)\b")
_SKIP = re.compile(r"^SKIPPED \[\d+\] ([^\s:]+)\S* (.*)", re.MULTILINE)
_FAILURE = re.compile(r"^(?:FAILED|ERROR) (\S+\.py.*?)(?: - .*)?$", re.MULTILINE)
_MOST_FAILURES = 40
_KEY = """\
Beside each rival is how many times as fast accy is, so **above 1 accy is faster**. The copy moves
as many bytes as the arguments and the result. † marks a rival that is less accurate than accy."""


def has_passed(outcomes):
    return not _named(outcomes, FAILED, TIMED_OUT, RUNNING)


def page(title, outcomes, rows, is_finished):
    """Returns the page as Markdown. `rows` holds the benchmarks' results, as `Bench` saves them."""
    steps = [(each.name, each.status, f"{each.seconds:.0f}", detail(each)) for each in outcomes]
    figures = [_figure(row) for row in sorted(rows, key=lambda r: (r["device"], "aim" not in r))]
    columns = "device", "work", "elements", "ms", "times as fast as", "aim on an H100", "result"
    sections = {
        "Steps": _table(["step", "result", "seconds", "detail"], steps),
        "Figures": figures and f"{_KEY}\n\n{_table(columns, figures)}",
        "Failed": _list(_failures(outcomes)),
        "Left out": _list(_left_out(outcomes, rows)),
    }
    blocks = [f"# {title}", _verdict(outcomes) if is_finished else "The run did not finish."]
    blocks += [f"## {name}\n\n{text}" for name, text in sections.items() if text]
    return "\n\n".join(blocks) + "\n"


def detail(outcome):
    """Adds up the counts, such as "12 passed", that a step's processes have printed.

    If there are no counts, or the step failed or timed out, the text ends with the last line that
    the worst process printed.
    """
    counts = Counter()
    for output in outcome.outputs:
        # The last count of each kind is kept, because pytest prints its summary last.
        counts.update({kind: int(number) for number, kind in _COUNT.findall(output)})
    total = ", ".join(f"{number} {kind}" for kind, number in counts.items())
    if total and outcome.status not in (FAILED, TIMED_OUT):
        return total
    last_line = outcome.outputs[0].strip().rpartition("\n")[2][:300] or "no output"
    return f"{total}; one process ends: {last_line}" if total else last_line


def _named(outcomes, *statuses):
    return ", ".join(each.name for each in outcomes if each.status in statuses)


def _verdict(outcomes):
    if not has_passed(outcomes):
        return f"NOT PASSED: {_named(outcomes, FAILED, TIMED_OUT)}. The archive has their logs."
    return "All that ran has passed."


def _figure(row):
    speedups = {name: 1 / ratio for name, ratio in row["ratios"].items()}
    rivals = [
        f"{name} {speedup:.2f}" + " †" * (name in row["inexact"])
        for name, speedup in speedups.items()
    ]
    words, result = "", ""
    if "aim" in row:
        words, times, rival = row["aim"]
        reached = [speedup for name, speedup in speedups.items() if name.startswith(rival)]
        result = ("met" if min(reached) >= times else "**missed**") if reached else "no such rival"
    milliseconds = f"{1000 * row['seconds']['accy']:.3f}"
    work = row["device"], row["row"], f"{row['elements']:,}"
    return *work, milliseconds, "; ".join(rivals), words, result


def _failures(outcomes):
    names = sorted({name for each in outcomes for name in _FAILURE.findall("".join(each.outputs))})
    more = len(names) - _MOST_FAILURES
    return names[:_MOST_FAILURES] + [f"and {more} more"] * (more > 0)


def _left_out(outcomes, rows):
    places = defaultdict(set)  # This maps each reason to what was left out for it.
    for each in outcomes:
        if each.status == LEFT_OUT:
            places[each.outputs[0]].add(each.name)
        elif each.status == PASSED_SO_FAR:
            places["the time ran out"].add(f"the rest of {each.name}")
        for file, reason in _SKIP.findall("".join(each.outputs)):
            places[reason].add(file)
    for row in rows:
        for peer, error in row["failures"].items():
            places[error].add(f"the rival {peer}")
    return [f"{', '.join(sorted(names))}: {reason}" for reason, names in places.items()]


def _list(lines):
    return "\n".join(f"- {line}" for line in lines)


def _table(header, lines):
    lines = [header, ["---"] * len(header), *lines]
    return "\n".join(f"| {' | '.join(c.replace('|', '/') for c in cells)} |" for cells in lines)
