"""Strategies: from class probabilities and row features to a batch."""
