"""Input that comes close to being valid, since that reaches further into a parser than noise does."""

import copy
from functools import reduce
from operator import getitem

from hypothesis import strategies as st

AWKWARD = (
    *(
        "",
        " ",
        "\n",
        "\r",
        "\t",
        "\x00",
        "\x1c",
        "\x85",
        "\u2028",
        "\ufeff",
        "\ud83d",
        "😀",
        "İ",
        "ß",
        "²",
        "٣",
    ),
    *("-", ".", ":", '"', "'", "\\", "[", "]", "{", "}", "0", "a", r"\u0000", r"\ud83d", "9" * 4400),
)
_DEEP = reduce(lambda inner, _: [inner], range(300), [])
_ODD_VALUES = (
    None,
    True,
    0,
    -1,
    2**64,
    10**400,
    1e308,
    float("nan"),
    float("inf"),
    [],
    {},
    [[]],
    [{}],
    _DEEP,
)

json_values = st.recursive(
    st.sampled_from((*_ODD_VALUES, *AWKWARD)),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(AWKWARD), inner, max_size=2),
    max_leaves=3,
)


def texts_of(*pieces):
    """The pieces of a format in any order, among characters that often break a parser."""
    own = st.sampled_from(pieces)
    return st.lists(st.one_of(own, st.sampled_from(AWKWARD), own.map("{} ".format)), max_size=20).map("".join)


@st.composite
def damaged(draw, sample):
    """A JSON value with a few parts removed, or replaced by odd values or by other parts of itself."""
    parts = [reduce(getitem, path, sample) for path in _paths(sample)]
    root = [copy.deepcopy(sample)]
    for _ in range(draw(st.integers(1, 3))):
        *above, last = draw(st.sampled_from(list(_paths(root))))
        holder = reduce(getitem, above, root)
        if above and draw(st.integers(0, 4)) == 0:
            del holder[last]
        else:
            holder[last] = copy.deepcopy(draw(json_values | st.sampled_from(parts)))
    return root[0]


def _paths(value, above=()):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys if len(above) < 16 else ():
        yield from _paths(value[key], (*above, key))
        yield (*above, key)
