"""The tables, and the writing of a change together with its event."""
