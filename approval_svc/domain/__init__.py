"""States, transitions and search terms. No I/O."""
