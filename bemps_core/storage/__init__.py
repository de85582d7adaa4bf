"""Safe writes, the cache, and the folder for what belongs to no project."""
