"""The object store: keys, uploads, signed links and the lifecycle rule."""
