"""Delivers announcements. It is not a job queue: a crash leaves UNKNOWN, never a second send."""
