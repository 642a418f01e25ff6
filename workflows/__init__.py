"""Temporal workflows: order, retries and timeouts. No I/O."""
