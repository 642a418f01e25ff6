"""Chooses the language model that the settings name. With neither a key nor a URL, no text leaves the service."""

from afterwit.llm.model import LanguageModel
from afterwit.llm.providers import AnthropicProvider, OpenAICompatibleProvider, Provider
from afterwit.runtime.errors import StartupError
from afterwit.runtime.settings import Settings
from afterwit.store.database import Database

DEFAULT_CLAUDE = "claude-sonnet-5-6"


def language_model(settings: Settings, database: Database) -> LanguageModel | None:
    provider = choose_provider(settings)
    if provider is None:
        return None
    return LanguageModel(provider, database, settings.daily_token_budget, settings.llm_max_tokens)


def choose_provider(settings: Settings) -> Provider | None:
    try:
        if settings.llm_provider == "openai_compatible":
            return _openai_compatible(settings)
        return _claude(settings) if settings.llm_provider == "anthropic" else None
    except ValueError as error:
        raise StartupError(str(error)) from None


def _claude(settings: Settings) -> Provider | None:
    if settings.anthropic_api_key:
        return AnthropicProvider(
            settings.anthropic_api_key.get_secret_value(),
            settings.llm_model or DEFAULT_CLAUDE,
            settings.llm_base_url,
            settings.llm_effort,
            settings.llm_timeout_seconds,
        )
    if settings.llm_base_url:
        raise ValueError(
            "AFTERWIT_LLM_BASE_URL is set, so also set ANTHROPIC_API_KEY, or AFTERWIT_LLM_PROVIDER=openai_compatible."
        )
    return None


def _openai_compatible(settings: Settings) -> Provider:
    if not (settings.llm_base_url and settings.llm_model):
        raise ValueError(
            "AFTERWIT_LLM_PROVIDER=openai_compatible needs AFTERWIT_LLM_BASE_URL and AFTERWIT_LLM_MODEL."
        )
    return OpenAICompatibleProvider(
        settings.llm_base_url,
        settings.llm_model,
        settings.llm_api_key.get_secret_value() if settings.llm_api_key else None,
        settings.llm_json_mode,
        settings.llm_extra_body,
        settings.llm_timeout_seconds,
    )
