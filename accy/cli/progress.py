"""A progress bar on standard error, which leaves standard output to the results."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def with_progress(items: Sequence[T], label: Callable[[T], str]) -> Iterator[T]:
    # Here, so that `accy devices` can say what is missing with NumPy alone.
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with bar:
        task = bar.add_task("", total=len(items))
        for item in items:
            bar.update(task, description=label(item), refresh=True)
            yield item
            bar.advance(task)
