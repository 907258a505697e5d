"""CommunityPostService: one post per operation, announced in chat."""
