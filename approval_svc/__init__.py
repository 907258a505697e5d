"""The approval service: upload, review, search, download and deletion."""
