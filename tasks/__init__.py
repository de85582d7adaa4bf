"""One thin Prefect task for each step of a round."""

from bemps_core.telemetry import switch_off_telemetry

switch_off_telemetry()
