"""Keeping and removing: deletion, holds, purging, erasure and reconciliation."""
