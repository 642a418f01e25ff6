import pkgutil
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version

import afterwit
from afterwit import models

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


def test_every_wire_model_is_exported_by_the_models_package():
    modules = [
        import_module(f"afterwit.models.{each.name}") for each in pkgutil.iter_modules(models.__path__)
    ]
    defined = {
        name
        for module in modules
        for name, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module.__name__ and not name.startswith("_")
    }

    assert defined - set(models.__all__) == {"Closed", "Request"}  # Base classes, which are never sent.
