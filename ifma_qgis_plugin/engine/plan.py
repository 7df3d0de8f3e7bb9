"""What a set-up will do, worked out before it changes anything."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ifma.extras import EXTRAS

from ..translation import tr
from .builds import AUTO, CPU, PYPI, Build, choose_build, describe_card
from .environment import Environment, Record
from .requirements import requirements_with


@dataclass(frozen=True)
class Plan:
    environment: Environment
    build: Build
    extras: list[str]
    wheels: str
    # What a working environment already holds, if it is kept.
    kept: Record | None

    def record(self, is_finished: bool) -> Record:
        return Record(is_finished, self.build.name, self.extras, requirements_with(self.extras))

    def pip_arguments(self) -> list[str]:
        return [*self.build.pip_arguments(bool(self.wheels)), *requirements_with(self.extras)]

    def sizes_gb(self) -> tuple[float, float]:
        """Roughly: the download, and what the disk gains."""
        added = [name for name in self.extras if not (self.kept and name in self.kept.extras)]
        extras_gb = sum(EXTRAS[name].download_mb for name in added) / 1000
        download_gb, disk_gb = (0, 0) if self.kept else self.build.sizes_gb()
        return download_gb + extras_gb, disk_gb + 4 * extras_gb

    def describe(self) -> str:
        download, disk = (f"{gb:.1f} GB" if gb >= 1 else f"{1000 * gb:.0f} MB" for gb in self.sizes_gb())
        if self.wheels:
            return tr("Installs from {} into {}, and downloads nothing.").format(
                self.wheels, self.environment.folder
            )
        if not any(self.sizes_gb()):
            return tr("Checks the engine in {}, and downloads only what it lacks.").format(
                self.environment.folder
            )
        cost = tr("Downloads about {}, and takes about {} in {}.").format(
            download, disk, self.environment.folder
        )
        return cost if self.kept else f"{self._describe_build()} {cost}"

    def _describe_build(self) -> str:
        if self.build.name == PYPI:
            return tr("Installs PyTorch as pip's own index has it.")
        kind = tr("the processor") if self.build.name == CPU else "CUDA"
        return f"{describe_card()} {tr('Installs PyTorch for {}.').format(kind)}"


def plan_for(
    environment: Environment, choice: str, extras: Iterable[str], wheels: str, afresh: bool = False
) -> Plan:
    """Extras that the environment has stay, and so does its build unless another is asked for."""
    record = environment.record() or Record()
    is_usable = record.is_finished and environment.python.exists() and not afresh
    if choice == AUTO and is_usable:
        build = Build(record.build)
    elif choice == AUTO and wheels:
        build = Build(PYPI)  # This takes whichever build the folder has.
    else:
        build = choose_build(choice)
    wanted = [name for name in EXTRAS if name in {*record.extras, *extras}]
    return Plan(
        environment, build, wanted, wheels, record if is_usable and build.name == record.build else None
    )
