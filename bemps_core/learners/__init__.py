"""Learners: from labelled rows to class probabilities."""
