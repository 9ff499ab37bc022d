"""Progress, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn


class Bar:
    def __init__(self, advance: Callable[[float], None], stage: Callable[[str], None]) -> None:
        self.advance = advance
        self.stage = stage


def announce(lines: list[str], show: bool | None) -> None:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    if show or (show is None and (console.is_terminal or console.is_jupyter)):
        for line in lines:
            console.print(line, soft_wrap=True)


@contextmanager
def progress_bar(total: int, show: bool | None) -> Iterator[Bar]:
    """A bar in a terminal or notebook. Elsewhere there is a line per stage, and only if `show` is true."""
    console = Console(stderr=True, markup=False, highlight=False)
    live = show is not False and (console.is_terminal or console.is_jupyter)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    times = TimeElapsedColumn(), TimeRemainingColumn()
    with Progress(*columns, *times, console=console, disable=not live, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)

        def stage(text: str) -> None:
            bar.update(task, description=text)
            if show and not live:
                console.print(f"{bar.tasks[0].percentage:3.0f}%  {text}", soft_wrap=True)

        yield Bar(lambda count: bar.advance(task, count), stage)
