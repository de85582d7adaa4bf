"""The tables and the picture of label_efficiency.py. Each study's function takes a row for each round."""

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import gmean

from bemps_core.evaluation.curves import Curve, Interval
from bemps_core.evaluation.significance import Matrix

DEFAULT = "core-mse-joint"
F1 = "f1_weighted"


def curves(rows, by):
    return {name: Curve.from_rows(part, set(part["seed"])) for name, part in rows.groupby(by, sort=False)}


def mean(curve, metric=F1):
    return curve.values[metric].mean(0)


def spread(values, sign=""):
    interval = Interval.over(values)
    return f"{interval.mean:{sign}.3f} ± {interval.margin:.3f}"


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print()


def headline(rows, out):
    table, savings, drawn = [], [], {}
    for data, part in rows.groupby("data", sort=False):
        ours = curves(part[part["learner"] == "default"], "strategy")[DEFAULT]
        usual = curves(part[part["learner"] == "baseline"], "strategy")
        # The baseline gets the benefit of hindsight twice: its best end, and its best area.
        best = max(usual, key=lambda name: mean(usual[name])[-1])
        area, final = max(mean(curve).mean() for curve in usual.values()), mean(usual[best])[-1]
        needed = ours.labels_to_reach(final, F1, ours.labels[-1]) or np.nan
        savings.append(ours.labels[-1] / needed)
        drawn[data] = ours, usual[best], needed
        baseline = [f"{area:.3f}", f"{final:.3f} ({best.removeprefix('skactiveml-')})"]
        figures = [f"{mean(ours).mean():.3f}", spread(ours.values[F1][:, -1]), f"{needed:.0f}", f"{savings[-1]:.1f}"]
        costs = [f"{mean(ours, 'ece')[-1]:.3f}", f"{mean(ours, 'seconds').max():.1f}"]
        table.append([f"`{data}`", *baseline, *figures, *costs])
    print_table(["Set", "Baseline area", "Baseline F1", "Area", "F1", "Labels", "Saving", "ECE", "Seconds"], table)
    print(f"Geometric mean of the savings: {gmean(savings):.1f}")
    draw(drawn, out / "label-efficiency.png")


def strategies(rows, out):
    panels = {data: curves(part, "strategy") for data, part in rows.groupby("data", sort=False)}
    means = [{name: mean(curve) for name, curve in panel.items()} for panel in panels.values()]
    table = [
        [f"`{name}`", *(f"{m[name].mean():.3f}, {m[name][-1]:.3f}" if name in m else "" for m in means), total]
        for name, total in Matrix.over(means).totals.items()
    ]
    print_table(["Strategy", *(f"`{data}`" for data in panels), "Paper's total"], table)
    for data, panel in panels.items():
        lead = (panel[DEFAULT].values[F1] - panel["random"].values[F1]).mean(1)
        print(f"{data}: area against random {spread(lead, '+')}")


paper = members = strategies


def best(rows, out):
    table, savings = [], []
    for data, part in rows.groupby("data", sort=False):
        fast, ours = (curves(part, "learner")[name] for name in ("default", "best"))
        needed = ours.labels_to_reach(mean(fast)[-1], F1, ours.labels[-1]) or np.nan
        savings.append(ours.labels[-1] / needed)
        figures = [mean(fast)[-1], mean(ours)[-1], (mean(ours) - mean(fast)).min(), mean(ours, "ece")[-1]]
        minutes = ours.values["seconds"][0, [0, -1]] / 60
        table.append([f"`{data}`", *(f"{one:.3f}" for one in figures), f"{needed:.0f}", *minutes.round(1)])
    print_table(["Set", "`fast`", "`best`", "Least lead", "ECE", "Labels", "Minutes, first round", "Last round"], table)
    print(f"Geometric mean of the savings: {gmean(savings):.1f}")


def suggestions(rows, out):
    table, all_curves = [], curves(rows, "data")
    for data, curve in all_curves.items():
        name, _, source = data.partition("+from-")
        usual, last = all_curves[name], rows[rows["data"] == data].query("round == 10")
        needed = curve.labels_to_reach(mean(usual)[list(usual.labels).index(226)], F1, curve.labels[-1]) or np.nan
        gain = spread((curve.values[F1] - usual.values[F1]).mean(1), "+")
        wrong = f"{last['wrong in pool'].mean():.0%}, {last['wrong in batches'].mean():.0%}" if source else ""
        figures = [f"{f1:.3f}" for f1 in mean(curve)[[0, 1, 2, 4, -1]]]
        table.append(
            [f"`{name}`", source or "none", *figures, gain, f"{needed:.0f}", wrong, f"{last['ece'].mean():.3f}"]
        )
    print_table(["Set", "Source", 26, 76, 126, 226, 526, "Area gained", "Labels", "Source wrong", "ECE"], table)


def rare(rows, out):
    table = []
    for data, part in rows.groupby("data", sort=False):
        ends = {name: curve.values["f1_macro"][:, -1] for name, curve in curves(part, ["learner", "strategy"]).items()}
        ours, random, usual = ends["default", DEFAULT], ends["default", "random"], ends["baseline", "random"]
        table.append([data, spread(ours), spread(random), spread(ours - random, "+"), spread(usual)])
    print_table(["Set", f"`{DEFAULT}`", "`random`", "Lead", "Baseline, random"], table)


def ablation(rows, out):
    rows[["set", "change"]] = rows["data"].str.split("+", expand=True)
    rows["name"] = rows["learner"].mask(rows["strategy"] == "random", "random picks")
    rows["name"] = rows["name"].mask(rows["change"] == "digits", "classes named 0, 1, 2")
    table = []
    for name, part in rows.groupby("name", sort=False):
        by_set = curves(part, "set").values()
        cells = [f"{mean(c)[0]:.3f}, {mean(c).mean():.3f}, {mean(c)[-1]:.3f}" for c in by_set]
        area, worst = np.mean([mean(c).mean() for c in by_set]), max(mean(c, "ece")[-1] for c in by_set)
        table.append([name, *cells, f"{area:.3f}", f"{worst:.3f}"])
    print_table(["", *(f"`{name}`" for name in rows["set"].unique()), "Mean area", "Worst ECE"], table)


def draw(sets, path):
    figure = Figure((10, 5.4), dpi=130, layout="constrained")
    for axes, (data, (ours, usual, needed)) in zip(figure.subplots(2, 3).flat, sets.items(), strict=False):
        for curve, name, colour in ((ours, "bemps, default settings", "#1f6feb"), (usual, "Baseline", "#8b949e")):
            axes.plot(curve.labels, mean(curve), color=colour, label=name, linewidth=2)
            axes.fill_between(curve.labels, *np.percentile(curve.values[F1], [0, 100], 0), color=colour, alpha=0.15)
        final = mean(usual)[-1]
        axes.plot([needed, usual.labels[-1]], [final, final], ":o", color="#24292f", markersize=4, linewidth=1)
        axes.set_title(f"{data}: {needed:.0f} labels for {usual.labels[-1]:.0f}", fontsize=11, loc="left")
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Labels", fontsize=10)
    figure.supylabel("Weighted F1", fontsize=10)
    figure.axes[0].legend(frameon=False, loc="lower right")
    figure.savefig(path)
    print(f"Picture: {path}")
