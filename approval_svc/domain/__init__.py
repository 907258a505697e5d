"""States, rules, limits and search terms. No I/O."""
