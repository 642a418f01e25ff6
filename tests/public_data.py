from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def public_data(name):
    """A public data set kept beside the checkout; skips the test where it is absent."""
    path = DATA / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is not beside this checkout, in ../shared/data")
    return path
