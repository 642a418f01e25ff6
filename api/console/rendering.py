"""From a template and its values to a page."""

import json
from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse

from afterwit.api.console import cookie
from afterwit.api.console.links import link, this_page
from afterwit.learning.plurals import counted

_NO_VALUE = "–"
_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


def render(request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    shared = {
        "visit": getattr(request.state, "visit", None),
        "proof": cookie.proof_for(cookie.token_of(request)),
        "here": lambda **changes: this_page(request, **changes),
        "query": request.query_params,
        "temporal_ui": request.app.state.temporal_ui,
    }
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(shared | values), status)


def _number(value: int | None) -> str:
    return _NO_VALUE if value is None else f"{value:,}"


def _percent(share: float | None) -> str:
    return _NO_VALUE if share is None else f"{share:.0%}"


def _points(difference: float) -> str:
    return f"{round(100 * difference):+}".replace("-", "−")


def _duration(seconds: float) -> str:
    unit, length = next((each for each in _UNITS if seconds >= each[1]), _UNITS[-1])
    return counted(int(seconds // length), unit)


def _from_now(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    if abs(seconds) > 30 * 86_400:
        return f"{moment.day} {moment:%b %Y}"
    if seconds < -5:
        return f"in {_duration(-seconds)}"
    return "just now" if seconds < 60 else f"{_duration(seconds)} ago"


def _as_json(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals["link"] = link
_TEMPLATES.filters.update(
    number=_number,
    counted=counted,
    percent=_percent,
    points=_points,
    duration=_duration,
    from_now=_from_now,
    as_json=_as_json,
)
