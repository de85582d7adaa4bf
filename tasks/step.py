"""The decorator of every task."""

from prefect import task
from prefect.cache_policies import NO_CACHE

# Prefect's own cache would hash every input and store pickles; the steps keep content-addressed files instead.
step = task(cache_policy=NO_CACHE, persist_result=False)
