"""Every command's options, shared by the Python API, the command line and the toolbox.

Standard library only: QGIS imports this package.
"""

from ifma.options.adapting import ADAPTING_COMMANDS
from ifma.options.appearance import APPEARANCE_COMMANDS
from ifma.options.commands import MAIN_COMMANDS
from ifma.options.declaration import Command, Kind, Option
from ifma.options.finishing import FINISHING_COMMANDS

COMMANDS = {
    command.name: command
    for command in (*MAIN_COMMANDS, *FINISHING_COMMANDS, *ADAPTING_COMMANDS, *APPEARANCE_COMMANDS)
}

__all__ = ["COMMANDS", "Command", "Kind", "Option"]
