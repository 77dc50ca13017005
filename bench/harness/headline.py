"""Draws the README's plot: how many times faster than its peer Muster is, at default options."""
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from .targets import Verdict

PEERS = {"tensorpipe": "TensorPipe", "grpc": "gRPC", "gloo": "Gloo", "torch": "PyTorch RPC",
         "torch-tcp": "PyTorch RPC"}


def draw(verdicts: list[Verdict], path: Path) -> None:
    bars = {}
    for verdict in verdicts:
        peer = verdict.peer and PEERS.get(verdict.peer.split("/")[1])
        if peer and "/tuned/" not in verdict.target.ours:
            is_time = verdict.target.relation == "<="
            bars[f"{verdict.target.work} ({peer})"] = verdict.value ** (-1 if is_time else 1)
    if not bars:
        return

    figure = Figure(figsize=(8, 0.8 + 0.24 * len(bars)))
    panel = figure.subplots()
    drawn = panel.barh(list(bars), [ratio - 1 for ratio in bars.values()], left=1,
                       color=["#0072b2" if ratio >= 1 else "#d55e00" for ratio in bars.values()])
    panel.bar_label(drawn, [f"{ratio:.3g} ×" for ratio in bars.values()], padding=3, fontsize=9)
    panel.set(xscale="log", xlabel="Muster's speed over the peer's", ylim=(len(bars) - 0.4, -0.6),
              xlim=(min(1, *bars.values()) / 1.6, max(1, *bars.values()) * 1.8))
    panel.axvline(1, color="#555555", linewidth=1)
    panel.tick_params(labelsize=9)
    panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g} ×"))
    panel.xaxis.set_minor_locator(NullLocator())
    figure.tight_layout()
    figure.savefig(path, dpi=90)
