"""Background work on one media: its inspection and its playback."""
