"""What a deployment must choose. Tuning values are constants beside the code that uses them."""

from pathlib import Path

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from afterwit.home import default_cache, default_home
from afterwit.runtime.errors import StartupError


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
    db_pool_size: int = Field(default=16, ge=1)
    """Connections to Postgres for each process."""
    temporal_address: str | None = Field(default=None, validation_alias="TEMPORAL_ADDRESS")
    """An existing Temporal; its other `TEMPORAL_*` variables apply too. Unset, a local one is run."""
    bootstrap_admin_key: SecretStr | None = Field(default=None, min_length=8)
    """A key with every scope in the tenant named by `X-Tenant-Id`, for making the first keys."""
    max_request_bytes: int = Field(default=4_000_000, ge=1000)
    """The largest request body, before and after gzip."""
    worker_enabled: bool = True
    """Whether `afterwit serve` also runs a worker."""

    @field_validator("home", "cache")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("database_url")
    @classmethod
    def _postgres_only(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith("postgres"):
            raise ValueError("must be a postgresql:// URL")
        return url


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        problems = (f"AFTERWIT_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors())
        raise StartupError("; ".join(problems)) from None
