import os

# These post in real rooms, so they exist only for whoever asks. See docs/channels.md.
collect_ignore_glob = [] if os.environ.get("WAYBILL_REAL_CHANNELS") else ["test_*.py"]
