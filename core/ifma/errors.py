"""The engine's exceptions."""


class IfmaError(Exception):
    """A run failed for a reason that the message explains."""


class InputError(IfmaError):
    """The input or an option cannot be used. The message names the file, the cause and the remedy."""


class MissingExtraError(InputError):
    """A feature needs one of the package's extras. `extra` names it, so that QGIS can offer to install it."""

    def __init__(self, message: str, extra: str) -> None:
        super().__init__(message, extra)  # Both, so that it survives pickling by a cluster.
        self.extra = extra

    def __str__(self) -> str:
        return str(self.args[0])
