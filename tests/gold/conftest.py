import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def gold():
    """40 rows that are far from the boundary. The first four have the wrong label, so a good model is right on 36."""
    size = np.tile([1.5, -1.5], 20) + np.arange(40) / 1000
    labels = np.where((size > 0) != (np.arange(40) < 4), "big", "small")
    return pd.DataFrame({"size": size, "weight": 0.25, "label": labels})


@pytest.fixture
def truth(things):
    return things.assign(label=np.where(things["size"] > 0, "big", "small"))


@pytest.fixture
def taught(job, truth):
    """With labels for its first 60 rows."""
    job.add(truth[["id", "label"]][:60])
    return job
