"""Reading users' data, and writing tables."""
