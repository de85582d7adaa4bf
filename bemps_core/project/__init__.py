"""A real labelling job: its rows, its journal, the batches that go out and the answers that come back."""
