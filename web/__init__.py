"""The place for the labelling page; it may import the flows and the core."""
