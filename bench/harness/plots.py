"""Draws the study: a column for each shape, a row for each figure, a line for each policy."""
from argparse import Namespace

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from .children import Figures
from .tables import number

PAGES = {
    "connections": (("connections", "connections in the job"),
                    ("descriptors_most", "descriptors, busiest worker")),
    "memory": (("pss_MiB", "PSS of all workers (MiB)"),),
    "time": (("total_s", "launch to exit (s)"),),
    "phases": (("join_s", "join (s)"), ("call_s", "calls (s)"), ("shutdown_s", "shutdown (s)")),
}

# Lines often coincide, so they differ in marker and dash as well as in colour.
STYLES = {
    "on-demand": ("on demand", "#0072b2", "o", "-"),
    "pool": ("on demand, pool of {pool}", "#009e73", "x", "--"),
    "mesh": ("all pipes at join", "#d55e00", "s", "-"),
    "gloo": ("Gloo", "#555555", "^", ":"),
}


def draw(results: dict[tuple[str, str], dict[int, Figures]], options: Namespace) -> None:
    shapes = options.shapes
    for page, rows in PAGES.items():
        figure = Figure(figsize=(max(7, 2.3 * len(shapes)), 0.8 + 2.4 * len(rows)))
        grid = figure.subplots(len(rows), len(shapes), sharex=True, sharey="row", squeeze=False)
        legend = {}
        for panels, (name, label) in zip(grid, rows):
            panels[0].set_ylabel(label)
            for (shape, policy), by_size in results.items():
                title, colour, marker, dash = STYLES[policy]
                legend[title.format(pool=options.pool)], = panels[shapes.index(shape)].plot(
                    list(by_size), [figures[name] for figures in by_size.values()], color=colour,
                    marker=marker, linestyle=dash, markersize=5, fillstyle="none")

        for panel in grid.flat:
            panel.set(xscale="log", yscale="log")
            panel.set_xticks(options.sizes[::2] if options.sizes[4:] else options.sizes)
            low, high = panel.get_ylim()
            panel.yaxis.set_major_locator(
                LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=12))
            panel.grid(color="#e4e4e4")
            for axis in panel.xaxis, panel.yaxis:
                axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
                axis.set_minor_locator(NullLocator())
        for top, bottom, shape in zip(grid[0], grid[-1], shapes):
            top.set_title(f"random, degree {options.degree}" if shape == "random" else shape)
            bottom.set_xlabel("workers")
        figure.legend(legend.values(), legend, loc="upper center", ncol=4, frameon=False)
        figure.tight_layout(rect=(0, 0, 1, 1 - 0.3 / figure.get_figheight()))
        figure.savefig(options.output / f"study-{page}.png", dpi=90)
