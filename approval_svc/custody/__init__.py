"""Keeping and removing bytes: deletion, purging and reconciliation."""
