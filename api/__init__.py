"""The HTTP door: authenticates, validates and delegates."""
