"""The background work on what is said and shown in a media."""

from shared.jobs.queue import JobKind

TRANSCRIBE = JobKind("transcribe", queue="understanding")
