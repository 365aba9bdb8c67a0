"""The error that the user is meant to read."""


class BaikalError(Exception):
    """Something that the user can mend. The command line prints the message, without a traceback, and fails."""
