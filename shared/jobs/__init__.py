"""Background jobs, on Procrastinate. Each carries its tenant, and is safe to run twice."""
