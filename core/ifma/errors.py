"""The engine's exceptions."""


class IfmaError(Exception):
    """A run failed for a reason that the message explains."""


class InputError(IfmaError):
    """The input or an option cannot be used. The message names the file, the cause and the remedy."""
