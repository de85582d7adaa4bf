"""The steps of one round, each cached under a hash of all that determines it."""
