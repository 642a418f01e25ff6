import io
import json
from pathlib import Path

from afterwit.runtime.importing.source import Options, Source


def source_of(text, agent_id="bot", **options):
    return Source(Path("unused"), Options(agent_id, **options), io.StringIO(text, newline=None))


def json_lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)
