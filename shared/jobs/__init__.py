"""Background jobs, in Procrastinate's tables. Each carries its tenant, and is safe to run twice."""
