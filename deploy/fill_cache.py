"""Run while the image is built, so that a container downloads nothing: the embedder, `pg_dump` and `pg_restore`."""

from afterwit.runtime.embedders import load_embedder
from afterwit.runtime.settings import load_settings
from afterwit.runtime.stack.postgres import PROGRAMS

settings = load_settings()
load_embedder(settings)
PROGRAMS.installed_in(settings.cache)
