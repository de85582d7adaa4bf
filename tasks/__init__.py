"""The steps as Prefect tasks."""

from collections.abc import Callable
from functools import cache
from typing import Any

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

# Prefect's own cache would hash every input and store pickles; the steps keep content-addressed files instead.
step = task(cache_policy=NO_CACHE, persist_result=False)


@cache
def as_task(function: Callable[..., Any]) -> Task[..., Any]:
    """One of the core's steps, under its own name."""
    return step(function)
