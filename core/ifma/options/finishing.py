"""The options of `align`, `difference` and `export`."""

from __future__ import annotations

from ifma.options.declaration import Command

FINISHING_COMMANDS: tuple[Command, ...] = ()
