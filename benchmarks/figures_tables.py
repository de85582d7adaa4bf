"""What `status` said in each simulated project, beside the truth."""

import json

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from bemps_core.evaluation.audit import Audit
from bemps_core.evaluation.curves import Interval
from bemps_core.evaluation.intervals import wilson
from bemps_core.project.journal import Journal
from bemps_core.project.status import status_of
from bemps_core.project.status.figures import is_known, is_vague
from bemps_core.project.status.sample import Sample
from bemps_core.settings import Settings

EASY = ["ag_news", "trec"]


def width(interval):
    return interval["high"] - interval["low"]


def compared(folder, point):
    """One moment of one project."""
    state = Journal(folder / ("audit.sqlite" if point["stage"] == "audit" else "journal.sqlite")).read(point["events"])
    status, test = status_of(state, Settings()), pd.read_parquet(folder / f"{point['name']}.parquet")
    test = test.assign(right=test["label"] == test["predicted"]).sort_values("confidence", ascending=False)
    estimate, truth = (status["new_rows"] if point["stage"] == "new rows" else status)["estimate"], test["right"].mean()
    found = {
        **(status["forecast"] or {}),
        "labels": len(state.taken),
        "truth": truth,
        "f1": f1_score(test["label"], test["predicted"], average="weighted"),
        "macro": f1_score(test["label"], test["predicted"], average="macro"),
        "stop": status["can_stop"],
    }
    if not is_known(estimate):
        return found
    found |= {
        "holds": estimate["low"] <= truth <= estimate["high"],
        "says why": is_vague(estimate, status["sample"]["unanswered"]),
        "error": estimate["accuracy"] - truth,
        "width": width(estimate),
        "wilson": width(Audit(Sample(state, state.estimates[-1]).audit.sample).accuracy()),
    }
    shares = {name: (one, point["shares"].get(name, 0)) for name, one in status["shares"].items()}
    found["shares hold"] = np.mean([one["low"] - 1e-9 <= true <= one["high"] + 1e-9 for one, true in shares.values()])
    plain = sum(width(wilson(true * estimate["n"], estimate["n"])) for _, true in shares.values())
    found["shares' width"] = sum(width(one) for one, _ in shares.values()) / plain
    for promise in status["automation"] if point["stage"] != "new rows" else ():
        level, auto = promise["min_accuracy"], test[test["confidence"].round(6) >= (promise["threshold"] or 2)]
        found[f"kept {level}"] = auto["right"].mean() >= level if len(auto) else np.nan
        best = np.flatnonzero(test["right"].expanding().mean() >= level).max(initial=0) + 1
        found[f"automated {level}"] = len(auto) / best
    return found


def print_tables(folders):
    """`folders` has each project's case."""
    runs = pd.DataFrame(
        {"habit": habit, "set": name, "seed": seed, "project": folder.name, "stage": point["stage"]}
        | (point if point["stage"] == "planted" else compared(folder, point))
        for folder, (habit, name, seed, _) in folders.items()
        for point in json.loads((folder / "points.json").read_bytes())
    )
    runs = runs.astype({name: float for name in runs if name.startswith(("holds", "says", "kept", "stop"))})
    runs = runs[(runs["habit"] != "new_topic") | (runs["stage"] == "new rows")]
    planted, fifth = runs[runs["habit"] == "planted"], runs[runs["habit"] == "fifth"]
    runs = runs.drop(planted.index)
    clean = runs[(runs["habit"] == "clean") & (runs["stage"] == "")]
    usual = runs[(runs["labels"] <= 500) & (runs["stage"] == "") | (runs["stage"] == "new rows")]
    last = usual.groupby("project").tail(1)

    print(f"\nThe accuracy's interval held in {last['holds'].mean():.1%} of {last['holds'].count()} projects.")
    figures = ["holds", "says why", "error", "width", "shares hold", "stop"]
    print(last.groupby("habit")[figures].mean().round(3).join(last.groupby("habit")["holds"].count().rename("count")))
    for by in ("labels", "set"):
        print(clean.groupby(by)[["holds", "error", "width", "shares hold", "shares' width"]].mean().round(3))

    paired = clean.merge(fifth, on=["set", "seed", "labels"], suffixes=("", " before"))
    ratio = paired["width"].mean() / paired["wilson before"].mean()
    print(f"\nAgainst Wilson's interval with a fifth at random: {ratio:.3f}")
    print(paired.groupby("set").apply(lambda one: one["width"].mean() / one["wilson before"].mean()).round(2).to_dict())
    for labels, pairs in paired.groupby("labels"):
        cost = Interval.over((pairs["f1 before"] - pairs["f1"]).to_numpy())
        print(f"With {labels:.0f} labels it costs {cost.mean:.4f} ± {cost.margin:.4f} of F1, over {len(pairs)} pairs.")

    easy = clean[clean["set"].isin(EASY) & (clean["labels"] <= 500)]
    # After a second look every row has a label, so its shares are counts, of labels that have changed.
    print(f"\nShares held {last['shares hold'][last['habit'] != 'second_look'].mean():.1%} of the time.")
    print(easy.groupby("set")[["shares hold", "shares' width"]].mean().round(3))

    audited, promised = runs[runs["stage"] == "audit"], runs.filter(like="kept ")
    print(f"\nPromises that were made and kept:\n{promised.agg(['count', 'mean']).round(3)}")
    print(audited.groupby("set")[["kept 0.95", "automated 0.95"]].agg(["count", "mean"]).round(3))

    grown = runs[runs["habit"].isin(["clean", "long"]) & (runs["stage"] == "")]

    def later(more):
        ahead = grown.assign(labels=more(grown["labels"])).merge(
            grown, "left", ["project", "labels"], suffixes=("", "+")
        )
        return ahead.assign(**{f"added {name}": ahead[f"{name}+"] - ahead[name] for name in ("f1", "macro", "truth")})

    doubled = later(lambda labels: 2 * labels).dropna(subset="added f1")
    stops = doubled[doubled["stop"] == 1]
    print(f"\nAdvice to stop: {len(stops)} of {len(doubled)} times, {stops['set'].value_counts().to_dict()}.")
    print("Doubling then added under 0.01:", (stops[["added f1", "added macro"]] < 0.01).mean().round(3).to_dict())
    print(f"Where it added under 0.01, it said to stop in {doubled['stop'][doubled['added f1'] < 0.01].mean():.0%}.")
    ahead = later(lambda labels: labels + 200).dropna(subset=["added truth", "gain"])
    print(f"The next 200 labels added no more than the forecast's high end in {len(ahead)} cases:", end=" ")
    print(f"{((100 * ahead['added truth']).round() <= np.maximum(1, (100 * ahead['high']).round())).mean():.0%}")
    print(ahead.groupby("set")[["gain", "added truth"]].mean().round(3))

    if len(planted):
        found = planted.groupby(np.where(planted["seed"] % 2, "imported", "chosen"))["found"]
        print(f"\nOf 8 planted mistakes, among the first 20 doubted:\n{found.agg(list).to_string()}")
