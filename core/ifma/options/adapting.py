"""The options of `curate` and `adapt`."""

from __future__ import annotations

from ifma.options.declaration import Command

ADAPTING_COMMANDS: tuple[Command, ...] = ()
