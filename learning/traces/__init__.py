"""OpenTelemetry spans in, runs out."""
