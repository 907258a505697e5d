"""What `waybill doctor` tries for both services."""
