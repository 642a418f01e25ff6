"""Packs outside the service: in folders, and built from an export."""
