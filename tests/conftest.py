import os

from hypothesis import settings

settings.register_profile("afterwit", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("afterwit")

# The developer's own settings and model keys must not reach the product under test.
for name in list(os.environ):
    if name.startswith(("AFTERWIT_", "ANTHROPIC_", "TEMPORAL_")) and name != "AFTERWIT_CACHE":
        del os.environ[name]
