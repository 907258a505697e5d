"""MediaApprovalService: upload, review, download and deletion."""
