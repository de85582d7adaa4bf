"""Pretrained transformers: finding one, and running it on texts as its authors specify."""
