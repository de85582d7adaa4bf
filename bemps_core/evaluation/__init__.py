"""Measuring classifiers and comparing learning curves."""
