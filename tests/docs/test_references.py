import pytest

from tests.api.every_route import ROUTES
from tests.docs.pages import REPOSITORY
from tests.docs.references import REFERENCES, rest, up_to_date


@pytest.mark.parametrize("name", REFERENCES)
def test_a_reference_says_what_the_code_does(name):
    assert (REPOSITORY / "docs" / name).read_text() == up_to_date(name), "Run `make docs`."


def test_each_route_is_shown_with_the_scope_that_it_enforces():
    reference = rest()

    assert [
        name for name, route in ROUTES.items() if f"`{name}` | {route.scope or 'none'} |" not in reference
    ] == []
