"""Active learning that chooses the rows worth an expert's label."""

from bemps_core.telemetry import switch_off_telemetry

switch_off_telemetry()
