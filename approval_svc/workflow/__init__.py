"""A media's way from upload to decision."""
