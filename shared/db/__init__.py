"""Postgres: connections, paging, event feeds and wake-ups."""
