"""Afterwit makes an AI agent better at its job from its own runs."""
