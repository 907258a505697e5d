"""MediaApprovalService: protobuf in and out, and nothing else."""
