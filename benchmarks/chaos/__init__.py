"""Is anything lost, learned twice, overspent or left stuck when processes are killed and the model misbehaves?

docs/reliability.md gives the method. It ends with status 1 if a check fails.

    uv run python -m benchmarks.chaos
"""
