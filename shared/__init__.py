"""The rules and plumbing that both services follow."""
