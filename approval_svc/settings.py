"""The `WAYBILL_*` settings of the approval service, beyond those that both services have."""

from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveInt
from pydantic_settings import BaseSettings

from approval_svc.domain.limits import Limits
from shared.process.settings import (
    AccessKey,
    Address,
    Age,
    LinkSeconds,
    Seconds,
    SecretKey,
    ServiceSettings,
)

MIB = 2**20
_DAY = 24 * 3600


class ModelSettings(BaseSettings):
    """The part that child processes get, which holds no secret."""

    model_config = ServiceSettings.model_config

    models_dir: Path = Path("~/.cache/waybill/models")
    # A folder, or a name on Hugging Face with its commit.
    speech_model: str = Field(
        "openai/whisper-base@e37978b90ca9030d5170a5c07aadb050351a65bb",
        pattern=r"^(/.*|[\w.-]+/[\w.-]+@[0-9a-f]{40})$",
    )
    text_model: Path | None = None
    understand_threads: PositiveInt = 1
    understand_max_pictures: PositiveInt = 20


class Settings(ServiceSettings, ModelSettings):
    listen: Address = "127.0.0.1:50052"

    s3_upload_access_key: AccessKey = None
    s3_upload_secret_key: SecretKey = None
    upload_link_seconds: LinkSeconds = 3600
    # S3 takes no smaller part.
    min_part_bytes: int = Field(8 * MIB, ge=5 * MIB)

    upload_life_seconds: Seconds = _DAY
    claim_seconds: Seconds = 900
    retention_seconds: float = Field(7 * _DAY, ge=0, allow_inf_nan=False)
    job_retention_seconds: Age | None = None
    preview_days: PositiveInt = 7
    reconcile_seconds: Seconds = _DAY
    reconcile_repair: bool = False

    inspect_concurrency: PositiveInt = 2
    inspect_timeout_seconds: Seconds = Limits.inspect_seconds
    preview_concurrency: PositiveInt = 2
    preview_timeout_seconds: Seconds = 6 * 3600
    understand_concurrency: NonNegativeInt = 1
    understand_niceness: int = Field(19, ge=0, le=19)
    understand_timeout_seconds: Seconds = 6 * 3600
    decoder_memory_bytes: PositiveInt = Limits.memory_bytes

    max_unfinished_uploads: PositiveInt = 10_000
    max_video_bytes: PositiveInt = Limits.max_video_bytes
    max_video_side_pixels: PositiveInt = Limits.max_video_side_pixels
    max_photo_bytes: PositiveInt = Limits.max_photo_bytes
    max_photo_pixels: PositiveInt = Limits.max_photo_pixels
    max_filename_length: PositiveInt = 255
    max_title_length: PositiveInt = 255
    max_query_length: PositiveInt = 1000
    # These two also apply to references.
    max_tags: PositiveInt = 50
    max_tag_length: int = Field(64, gt=0, le=255)

    def for_models(self) -> ModelSettings:
        return ModelSettings(**{name: getattr(self, name) for name in ModelSettings.model_fields})

    def decoder_limits(self) -> Limits:
        return Limits(
            max_photo_bytes=self.max_photo_bytes,
            max_photo_pixels=self.max_photo_pixels,
            max_video_bytes=self.max_video_bytes,
            max_video_side_pixels=self.max_video_side_pixels,
            inspect_seconds=self.inspect_timeout_seconds,
            read_timeout_seconds=self.s3_timeout_seconds,
            memory_bytes=self.decoder_memory_bytes,
        )
