"""What all our servers and child processes share."""
