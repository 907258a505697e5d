"""Finding and fetching media: lists, search, playback, downloads and statistics."""
