import subprocess
import sys
from importlib.metadata import version

import afterwit

SERVER_ONLY = {"alembic", "fastapi", "numpy", "onnxruntime", "psycopg", "rattler", "sqlalchemy", "temporalio"}


def test_the_whole_sdk_loads_without_a_server_dependency():
    code = "import sys; from afterwit import *; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "afterwit.gateway" in loaded
    assert not loaded & {*SERVER_ONLY, "afterwit.runtime"}


def test_the_package_lists_its_names_and_knows_its_version():
    assert afterwit.__version__ == version("afterwit")
    assert {"EmbeddedClient", *afterwit.__all__} <= set(dir(afterwit))
    assert not hasattr(afterwit, "NoSuchClient")
