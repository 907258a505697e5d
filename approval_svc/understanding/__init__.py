"""Hears speech, reads text in pictures and compares media, in a decoder's child processes.

A worker imports only `tasks`. The other modules need the extra `understand`.
"""
