"""The community service's `WAYBILL_*` settings. docs/settings.md describes each."""

from pathlib import Path
from typing import Self

from pydantic import Field, PositiveInt, model_validator

from shared.process.settings import Address, Age, Seconds, ServiceSettings


class Settings(ServiceSettings):
    listen: Address = "127.0.0.1:50051"
    config: Path | None = None

    approval_address: str = "127.0.0.1:50052"
    approval_timeout_seconds: Seconds = 5
    approval_tls_ca_file: Path | None = None
    approval_tls_cert_file: Path | None = None
    approval_tls_key_file: Path | None = None

    send_timeout_seconds: Seconds = 10
    # With the default backoff, these last 24 hours at the least.
    max_send_tries: PositiveInt = 300
    max_look_ups: PositiveInt = 100
    backoff_seconds: Seconds = 2
    max_backoff_seconds: Seconds = 600
    breaker_faults: PositiveInt = 5
    probe_seconds: Seconds = 2
    max_probe_seconds: Seconds = 300
    attempt_retention_seconds: Age | None = None

    max_caption_length: PositiveInt = 2000
    max_alt_text_length: PositiveInt = 1500
    # The adapters fit their messages to posts of up to ten files.
    max_attachments: int = Field(10, ge=1, le=10)
    max_mirrors: int = Field(9, ge=0, le=99)

    @model_validator(mode="after")
    def _lease_outlasts_a_send(self) -> Self:
        if self.lease_seconds <= self.send_timeout_seconds:
            raise ValueError("WAYBILL_LEASE_SECONDS must exceed WAYBILL_SEND_TIMEOUT_SECONDS")
        return self
