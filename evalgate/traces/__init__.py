"""OpenTelemetry traces as cases."""
