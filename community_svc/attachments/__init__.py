"""Posts' media: what the approval service says of it, and the community's own copies."""
