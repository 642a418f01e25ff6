"""Building, promoting and managing packs."""
