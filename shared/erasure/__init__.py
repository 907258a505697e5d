"""Erasing a person: what both services have in common."""
