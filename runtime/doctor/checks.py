"""Runs every check, and holds those that depend on no other."""

import asyncio
import os
import shutil
from contextlib import closing, suppress
from functools import partial

from afterwit.api.signing_keys import SigningKeys
from afterwit.llm.providers import ModelError, Usage
from afterwit.retrieval.embedder import EmbedderUnavailableError
from afterwit.runtime.doctor.postgres import check_postgres
from afterwit.runtime.doctor.results import CheckFailedError, CheckResult, NotInUseError, run_check
from afterwit.runtime.doctor.temporal import check_temporal
from afterwit.runtime.embedders import load_embedder
from afterwit.runtime.errors import StartupError
from afterwit.runtime.language_model import choose_provider
from afterwit.runtime.settings import Settings, load_settings
from afterwit.service.errors import UnauthenticatedError, UnavailableError

ENOUGH_DISK_BYTES = 1_000_000_000
_PATIENCE_SECONDS = 20


def run_checks() -> list[CheckResult]:
    try:
        settings = load_settings()
    except StartupError as error:
        return [CheckResult("settings", "failed", str(error), "Correct this in the environment or in .env.")]
    alone = {"embedder": _embedder, "language model": _language_model, "OIDC issuer": _issuer, "disk": _disk}
    return [
        CheckResult("settings", "ok", "They are valid."),
        *check_postgres(settings),
        *check_temporal(settings),
        *(run_check(name, partial(check, settings)) for name, check in alone.items()),
    ]


def _embedder(settings: Settings) -> str:
    if settings.embeddings_model == "none":
        raise NotInUseError("None is set, so recall goes by words alone.")
    try:
        embedder = load_embedder(settings, may_download=False)
        [vector] = embedder.embed(["Is this thing on?"])
    except StartupError as error:
        advice = "Check AFTERWIT_CACHE and AFTERWIT_EMBEDDINGS_*; `afterwit serve` downloads what is missing."
        raise CheckFailedError(str(error), advice) from None
    except EmbedderUnavailableError as error:
        raise CheckFailedError(str(error), "Check the AFTERWIT_EMBEDDINGS_* settings.") from None
    return f"{embedder.model} gives {len(vector)} dimensions."


class _Unmetered:
    """The probe is no tenant's, so no budget pays for it."""

    def reserve(self, input_estimate: int, max_tokens: int) -> int:
        return max_tokens

    def settle(self, usage: Usage) -> None:
        pass


def _language_model(settings: Settings) -> str:
    timeout = min(settings.llm_timeout_seconds, _PATIENCE_SECONDS)
    try:
        provider = choose_provider(settings.model_copy(update={"llm_timeout_seconds": timeout}))
        if provider is None:
            raise NotInUseError("None is set, so learning goes by rules alone.")
        with closing(provider):
            provider.probe(_Unmetered())
    except (StartupError, ModelError) as error:
        raise CheckFailedError(
            str(error), "Check ANTHROPIC_API_KEY and the AFTERWIT_LLM_* settings."
        ) from None
    return f"{provider.model} answers."


def _issuer(settings: Settings) -> str:
    if not settings.oidc_issuer:
        raise NotInUseError("None is set, so only keys are accepted.")
    keys = SigningKeys(settings.oidc_issuer, str(settings.oidc_jwks_url or "") or None)
    try:
        with suppress(UnauthenticatedError):  # The keys were read, and none has this id.
            asyncio.run(keys.find("doctor", "RS256"))
    except UnavailableError:
        raise CheckFailedError(
            "Its signing keys could not be read.",
            "Check that AFTERWIT_OIDC_ISSUER is exactly a token's `iss`, and that it or "
            "AFTERWIT_OIDC_JWKS_URL can be reached.",
        ) from None
    return "Its signing keys can be read."


def _disk(settings: Settings) -> str:
    if settings.database_url and settings.temporal_address:
        raise NotInUseError("No data is kept on this machine.")
    folder = next(each for each in (settings.home, *settings.home.parents) if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise CheckFailedError(
            f"{folder} is not a folder that this user can write to.", "Check AFTERWIT_HOME."
        )
    free = shutil.disk_usage(folder).free
    detail = f"{free / 1e9:.1f} GB is free for {settings.home}."
    if free < ENOUGH_DISK_BYTES:
        raise CheckFailedError(
            detail, "Postgres stops on a full disk. Free some space, or move AFTERWIT_HOME."
        )
    return detail
