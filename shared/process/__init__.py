"""What any process needs: commands, settings, logs, traces, deadlines and background work."""
