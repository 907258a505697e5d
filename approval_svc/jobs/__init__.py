"""Background work on media: inspection, playback, understanding, and updating old rows."""
