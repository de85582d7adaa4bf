"""A comparison's verdict and figures in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bemps.cli.display import plain
from bemps_core.evaluation.comparison import Comparison, Panel
from bemps_core.report.page import columns, progress, scope

KEY = "Area is the mean of a learning curve. A difference in area may be chance unless it exceeds its ±."


def print_summary(comparison: Comparison, console: Console) -> None:
    """Print the verdict, then a table for each panel."""
    finding, *qualifications = comparison.sentences
    console.print(Text(" ").join([plain(finding, "bold"), *map(plain, qualifications)]))
    for panel in comparison.panels:
        console.print()
        console.print(plain(panel.title, "bold"), plain(f"({scope(panel)})", "dim"))
        console.print(figures(panel))
        for line in progress(panel):
            console.print(plain(line))
        for line in panel.left_out:
            console.print(plain(line, "yellow"))
    if comparison.leads:
        console.print(plain(KEY, "dim"))


def figures(panel: Panel) -> Table:
    cells = columns(panel)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(overflow="fold")
    for heading in cells:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in zip(panel.series, *cells.values(), strict=True):
        table.add_row(*map(plain, row))
    return table
