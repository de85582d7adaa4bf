"""The place for work pools, schedules and servers; it may import the flows."""
