"""Measuring a model on a gold set: the user's own labelled rows, which are never trained on."""
