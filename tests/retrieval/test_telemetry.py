import subprocess
import sys

EMBED = """
from afterwit.runtime.embedders import load_embedder
from afterwit.runtime.settings import Settings
load_embedder(Settings()).embed(["Hello"])
"""


def test_the_embedder_makes_no_device_id_for_telemetry(tmp_path, services):
    environment = {"HOME": str(tmp_path), "AFTERWIT_CACHE": str(services.settings.cache)}

    subprocess.run([sys.executable, "-P", "-c", EMBED], env=environment, check=True)

    assert list(tmp_path.rglob("Microsoft")) == []
