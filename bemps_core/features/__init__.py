"""Rows as the numbers that learners and strategies read."""
