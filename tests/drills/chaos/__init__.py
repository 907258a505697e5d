"""The fault drill behind `make drill`. docs/reliability.md describes the method."""
