"""MediaApprovalService and MediaReviewService: protobuf in and out, and nothing else."""
