"""Measurements of a real Afterwit, through HTTP and with default settings."""
