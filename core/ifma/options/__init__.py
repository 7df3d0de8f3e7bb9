"""Every command's options, shared by the Python API, the command line and the toolbox.

Standard library only: QGIS imports this package.
"""

from ifma.options.commands import COMMANDS
from ifma.options.declaration import Command, Kind, Option

__all__ = ["COMMANDS", "Command", "Kind", "Option"]
