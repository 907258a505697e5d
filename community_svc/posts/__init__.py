"""Submitting, editing, reading and moderating posts, and the communities that they are in."""
