"""Reads settings, wires the parts together and runs them."""
