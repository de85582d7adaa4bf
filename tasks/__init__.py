"""One thin Prefect task for each step of a round."""
