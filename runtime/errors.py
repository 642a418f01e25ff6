class StartupError(Exception):
    """Afterwit cannot start. The message is for the person who started it, and says what to do."""
