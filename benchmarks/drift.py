"""How often new rows are called unlike the pool, by a project and by its exported model.

python benchmarks/drift.py DATA_FOLDER [STUDY ...] [--trials N]

A study leaves some classes out of a pool, and compares each kind of new rows with it, several times for each pool.
The first run encodes the texts, and later ones find them in the cache.
"""

import argparse
from itertools import product
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

from bemps_core.data.inputs import feature_types, read_inputs
from bemps_core.data.sources import Split
from bemps_core.drift.reference import SUMMARISED, Sample, Summary
from bemps_core.features.text import embeddings
from bemps_core.round.setup import make_recipe
from bemps_core.settings import Settings

NEW, UNLIKE, TRIALS_A_POOL = 500, 100, 5
GERMAN = [
    " ".join(parts)
    for parts in product(
        ["Seit gestern", "Am Wochenende", "Nach dem Umzug", "Trotz aller Versprechen", "Zum dritten Mal"],
        ["fehlt uns", "sucht meine Mutter", "bezahlt die Stadt", "verliert der Verein", "prüft die Bank"],
        ["das Geld für die Miete", "eine neue Karte", "den wichtigsten Spieler", "die Rechnung vom März"],
    )
]


class Study(NamedTuple):
    data: str
    withheld: int
    """The classes that the pool lacks."""
    kinds: tuple[str, ...]
    trials: int
    pool: int = SUMMARISED


STUDIES = {
    "ag_news": Study("ag_news", 1, ("ordinary", "new topic"), 200),
    "banking77": Study("banking77", 7, ("ordinary", "new topic"), 200),
    "banking77-15": Study("banking77", 15, ("new topic",), 30),
    "others": Study("ag_news", 0, ("German", "a class grows a little", "a class grows a lot"), 15),
    "small": Study("ag_news", 1, ("ordinary", "new topic", "German"), 20, pool=200),
    "covertype": Study("covertype", 1, ("ordinary", "new topic"), 40),
    "fashion_mnist": Study("fashion_mnist", 1, ("ordinary", "new topic"), 15),
}


def read(folder, name):
    """The rows' inputs, their classes and the features' types. The method was chosen on ag_news's first 5,400."""
    rows = pd.read_parquet(folder / name / "train.parquet").sample(frac=1, random_state=0)
    rows = (rows[5400:10800] if name == "ag_news" else rows).reset_index(drop=True)
    split, text = Split(name, rows.drop(columns="label")), ["text"] * ("text" in rows)
    types = {} if text else feature_types(split, list(split.frame), [])
    return read_inputs(split, text, types, []), rows["label"], types


_embedded = {}


def remembered(encoder, texts):
    """The product's embeddings, without reading its cache again in each trial."""
    if missing := [text for text in texts if text not in _embedded]:
        _embedded.update(zip(missing, embeddings(encoder, missing), strict=True))
    return np.stack([_embedded[text] for text in texts])


def odd_rows(kind, inputs, labels, withheld, rest, generator):
    """Those that take the place of ordinary ones. A class that grows goes from 25% of the rows to 32% or 55%."""
    if kind == "German":
        return pd.DataFrame({"text": GERMAN})
    if kind == "new topic":
        return inputs[withheld].sample(UNLIKE, random_state=generator)
    count = {"ordinary": 0, "a class grows a little": 50, "a class grows a lot": 200}[kind]
    return inputs.loc[rest[labels[rest] == labels[rest[0]]][:count]]


def trials(study, inputs, labels, types, seed):
    generator, counts = np.random.default_rng([seed, 16]), labels.value_counts().sort_index()
    eligible = counts.index[counts * study.withheld >= UNLIKE]
    withheld = labels.isin(generator.choice(eligible, study.withheld, replace=False) if study.withheld else [])
    order = generator.permutation(np.flatnonzero(~withheld))
    pool, rest = np.split(order, [min(study.pool, len(order) - 2 * NEW)])
    encoder = None if types else make_recipe(Settings().resolved("text"), "text").inputs.encoder
    sample = Sample.of(inputs.loc[pool], [inputs.loc[pool]], encoder, types)
    references = {"project": sample, "export": Summary.load(encoder, sample.summary().arrays())}
    for kind, _ in product(study.kinds, range(TRIALS_A_POOL)):
        odd = odd_rows(kind, inputs, labels, withheld, rest := generator.permutation(rest), generator)
        usual = inputs.loc[rest[::-1]].drop(odd.index if "grows" in kind else [])[: NEW - len(odd)]
        new = pd.concat([odd, usual], ignore_index=True)
        # As each would be named among the examples.
        named = {sample.space.examples(new[at : at + 1])[0] for at in range(len(odd))} if encoder else set()
        for by, reference in references.items():
            found = {"kind": kind, "by": by, "alarms": bool(unlike := reference.unlike(new))}
            if unlike:
                right = [one in named if encoder else int(one.split()[2]) <= len(odd) for one in unlike.examples]
                found |= {"share": unlike.share, "right examples": np.mean(right)}
            yield found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
    parser.add_argument("--trials", type=int, help="Of each kind, in place of the study's own number.")
    arguments = parser.parse_args()
    for name in arguments.studies:
        rows = read(arguments.folder, (study := STUDIES[name]).data)
        count = arguments.trials or study.trials
        with patch("bemps_core.drift.reference.embeddings", remembered):
            found = [one for seed in range(count // TRIALS_A_POOL) for one in trials(study, *rows, seed)]
        table = pd.DataFrame(found).groupby(["kind", "by"], sort=False).mean().round(3)
        print(f"\n{name}, {count} trials of each kind\n{table.to_string()}", flush=True)
