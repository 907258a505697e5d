"""One file for each chat system."""
