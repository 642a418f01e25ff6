"""What a deployment must choose. Tuning values are constants beside the code that uses them."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AliasChoices,
    BeforeValidator,
    Field,
    HttpUrl,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from afterwit.home import default_cache, default_home
from afterwit.models import Governance
from afterwit.runtime.errors import StartupError
from afterwit.service.policy import CaptureMode, Policy, Webhook, WebhookEvent

# Checked here because the driver's own complaint about a mistyped URL can quote its password.
_POSTGRES_URL = re.compile(r"postgres[\w+]*://([^@]*@)?(\[.*\]|[^:/?@]*)(:\d+)?([/?]|$)")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="AFTERWIT_",
        env_file=".env",
        env_ignore_empty=True,
        extra="ignore",
        validate_by_name=True,
        use_attribute_docstrings=True,
    )

    home: Path = Field(default_factory=default_home)
    """Where the local services keep their data, and the first key is written."""
    cache: Path = Field(default_factory=default_cache)
    """Where programs and models are downloaded to."""
    database_url: SecretStr | None = None
    """An existing Postgres with pgvector. Unset, a local one is run."""
    db_pool_size: int = Field(default=24, ge=1)
    """Connections to Postgres for each process."""
    temporal_address: str | None = Field(default=None, validation_alias="TEMPORAL_ADDRESS")
    """An existing Temporal; its other `TEMPORAL_*` variables apply too. Unset, a local one is run."""
    temporal_ui_url: HttpUrl | None = None
    """Where a browser finds Temporal's UI, for the console's links. The local Temporal's is known."""
    bootstrap_admin_key: SecretStr | None = None
    """A key of 32 or more characters, with every scope in the tenant named by `X-Tenant-Id`. It makes the first keys."""
    oidc_issuer: str | None = None
    """Accept tokens from this OpenID Connect issuer, as well as keys."""
    oidc_audience: str | None = None
    """The `aud` that a token must have."""
    oidc_jwks_url: HttpUrl | None = None
    """The issuer's signing keys. Unset, they are found by discovery."""
    oidc_tenant_claim: str = "tid"
    """The claim that names a token's tenant."""
    rate_limit_per_minute: int = Field(default=60_000, ge=0)
    """Requests from one key or token subject, on each API replica; 0 is unlimited."""
    ip_rate_limit_per_minute: int = Field(default=3000, ge=0)
    """Requests with a bad key or none from one address, on each API replica; 0 is unlimited."""
    max_request_bytes: int = Field(default=4_000_000, ge=1000)
    """The largest request body, before and after gzip."""
    mcp_allowed_hosts: Annotated[list[str], NoDecode] = [
        f"{host}{port}" for host in ("localhost", "127.0.0.1", "[::1]") for port in ("", ":*")
    ]
    """The `Host` headers that `/mcp` answers, as a JSON list or with commas. `*` allows any."""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"
    """At `info`, each request and each step of a workflow has a line."""
    worker_enabled: bool = True
    """Whether `afterwit serve` also runs a worker."""

    embeddings_model: str | None = None
    """A Hugging Face repository or a folder with an ONNX model, the server's model, or `none` for words only.

    Unset, it is `Xenova/all-MiniLM-L6-v2`, or `voyage-3.5` with a server.
    """
    embeddings_file: str | None = None
    """The model's ONNX file. Unset, it is `onnx/model.onnx`, or the default model's int8 file."""
    embeddings_url: HttpUrl | None = None
    """A server with a `/v1/embeddings` route."""
    embeddings_api_key: SecretStr | None = None
    """That server's key."""
    embeddings_deadline_seconds: float = Field(default=0.75, gt=0)
    """How long a recall waits for that server before it goes by words alone."""

    llm_provider: Literal["anthropic", "openai_compatible", "none"] = "anthropic"
    """Claude is used only if its key is set."""
    anthropic_api_key: SecretStr | None = Field(
        default=None, validation_alias=AliasChoices("AFTERWIT_ANTHROPIC_API_KEY", "ANTHROPIC_API_KEY")
    )
    """Claude's key. It is also read without the prefix."""
    llm_model: str | None = None
    """Unset, it is `claude-sonnet-5-6`. An OpenAI-compatible server needs it."""
    llm_base_url: str | None = None
    """Unset, it is Anthropic's. An OpenAI-compatible server needs it."""
    llm_api_key: SecretStr | None = None
    """For an OpenAI-compatible server."""
    llm_json_mode: Literal["json_schema", "json_object"] = "json_schema"
    """Use `json_object` for such a server that takes no schema."""
    llm_extra_body: dict[str, Any] = {}
    """JSON that is added to each request to such a server, like `{"temperature": 0}`."""
    llm_effort: Literal["low", "medium", "high", "xhigh", "max"] = "low"
    """How much Claude thinks."""
    llm_max_tokens: int = Field(default=8000, ge=100)
    """The longest reply, thinking included."""
    llm_timeout_seconds: float = Field(default=120, gt=0, le=900)
    """For one request to the model."""
    daily_token_budget: int = Field(default=5_000_000, ge=0)
    """Tokens of the model, for each tenant and UTC day; 0 is unlimited."""

    governance_mode: Governance = Governance.auto
    """Under `propose_only`, nothing learned takes effect without review. An agent's own setting wins."""
    holdout_rate: float = Field(default=0, ge=0, le=0.5)
    """The share of users who get nothing that was learned, so that its lift can be measured."""
    capture_mode: CaptureMode = "full"
    """With `outcomes`, no message, query or tool data is stored."""
    episode_retention_days: int = Field(default=90, ge=0, le=36_500)
    """How long a run's text is kept after it arrived; 0 is for ever."""
    audit_retention_days: int = Field(default=365, ge=0, le=36_500)
    """How long audit entries are kept; 0 is for ever."""
    webhook_url: HttpUrl | None = None
    """Where to post a notice when something awaits review or has been reviewed."""
    webhook_secret: SecretStr | None = None
    """Signs each notice."""
    webhook_events: frozenset[WebhookEvent] = frozenset(get_args(WebhookEvent))
    """The notices to send, as a JSON list."""

    @property
    def policy(self) -> Policy:
        secret = self.webhook_secret.get_secret_value() if self.webhook_secret else None
        webhook = Webhook(str(self.webhook_url), secret, self.webhook_events) if self.webhook_url else None
        return Policy(
            self.governance_mode,
            self.holdout_rate,
            webhook,
            self.capture_mode,
            self.episode_retention_days,
            self.audit_retention_days,
        )

    @field_validator("home", "cache")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("mcp_allowed_hosts", mode="before")
    @classmethod
    def _listed(cls, hosts: object) -> object:
        if not isinstance(hosts, str):
            return hosts
        return json.loads(hosts) if '"' in hosts else hosts.replace(",", " ").split()

    @field_validator("bootstrap_admin_key")
    @classmethod
    def _too_long_to_guess(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and len(key) < 32:
            raise ValueError("must have at least 32 characters; make one with `openssl rand -hex 24`")
        return key

    @field_validator("oidc_audience", "oidc_jwks_url")
    @classmethod
    def _fits_the_issuer(cls, value: object, info: ValidationInfo) -> object:
        issuer = info.data.get("oidc_issuer")
        if value and not issuer:
            raise ValueError("has no effect without AFTERWIT_OIDC_ISSUER")
        if issuer and not value:
            if info.field_name == "oidc_audience":
                raise ValueError(
                    "must be set with an issuer, or its tokens for any other service would be accepted"
                )
            if not issuer.startswith(("https://", "http://")):
                raise ValueError("must be set, since AFTERWIT_OIDC_ISSUER is not a URL to discover it from")
        return value

    @field_validator("database_url")
    @classmethod
    def _postgres_only(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not _POSTGRES_URL.match(url.get_secret_value()):
            raise ValueError("must be a URL such as postgresql://user:password@host:5432/database")
        return url


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        problems = (
            f"AFTERWIT_{str(each['loc'][0]).upper()}: {each['msg'].removeprefix('Value error, ')}"
            for each in error.errors()
        )
        raise StartupError("; ".join(problems)) from None
