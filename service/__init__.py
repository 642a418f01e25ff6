"""The operations, one function each, owning the transaction."""
