"""A row is the `extra_info` of one benchmark, as `Bench` saves it."""


def grouped(rows, key):
    """In the order of first appearance."""
    groups = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups


def contenders(rows):
    return list(dict.fromkeys(name for row in rows for name in row["seconds"]))


def gigabytes_a_second(row, contender):
    return row["bytes"] / row["seconds"][contender] / 1e9


def by_size(rows):
    return sorted(rows, key=lambda row: row["elements"])
