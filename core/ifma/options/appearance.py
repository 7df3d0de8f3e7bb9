"""The options of `masks` and `seasons`."""

from __future__ import annotations

from ifma.options.declaration import Command

APPEARANCE_COMMANDS: tuple[Command, ...] = ()
