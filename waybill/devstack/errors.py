"""The error whose message is meant for the person at the terminal."""


class StackError(Exception):
    """The stack cannot be set up or started; the message says why."""
