"""What the settings page holds. Each QGIS profile has its own."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, fields

from qgis.core import QgsSettings

from ifma.memory import threads_within
from ifma.options import Command
from ifma.options.commands import DEVICE, MOST_DEFAULT_THREADS, THREADS

PAGE_TITLE = "IFMA Stereo"
_GROUP = "IFMA"


@dataclass(frozen=True)
class Settings:
    """An empty text or a zero leaves the choice to the plugin."""

    interpreter: str = ""
    device: str = DEVICE.default
    threads: int = 0
    memory_gb: float = 0.0
    models_folder: str = ""

    @classmethod
    def load(cls) -> Settings:
        stored = QgsSettings()
        return cls(
            *(
                stored.value(f"{_GROUP}/{own.name}", own.default, type=type(own.default))
                for own in fields(cls)
            )
        )

    def save(self) -> None:
        for name, value in asdict(self).items():
            QgsSettings().setValue(f"{_GROUP}/{name}", value)

    def applied_to(self, command: Command, arguments: list[str]) -> list[str]:
        """Fill in the device and the threads where the arguments leave them open."""
        flags = {option.flag for option in command.options}
        if DEVICE.flag in flags and self.device != DEVICE.default:
            arguments = [own for own in arguments if own != f"{DEVICE.flag}={DEVICE.default}"]
            arguments = _unless_given(arguments, DEVICE.flag, self.device)
        if THREADS.flag in flags and (self.threads or self.memory_gb):
            threads = self.threads or min(os.cpu_count() or 1, MOST_DEFAULT_THREADS)
            fitting = threads_within(self.memory_gb) if self.memory_gb else threads
            arguments = _unless_given(arguments, THREADS.flag, min(threads, fitting))
        return arguments


def _unless_given(arguments: list[str], flag: str, value: object) -> list[str]:
    is_given = any(argument.partition("=")[0] == flag for argument in arguments)
    return arguments if is_given else [*arguments, f"{flag}={value}"]
