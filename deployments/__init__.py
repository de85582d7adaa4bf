"""Work pools, schedules, and the servers that `bemps serve` starts."""
