"""The processes that torchrun started to train together, or the only one."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed, nn

from ifma.models.devices import choose_device

# The first process may spend this long on preparing a data set.
_PATIENCE = timedelta(hours=12)


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def total(self, values: Sequence[float]) -> list[float]:
        """Summed over the processes, all of which wait here for each other."""
        if self.size == 1:
            return list(values)
        sums = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(sums)
        return sums.tolist()

    def sharing_gradients(self, network: nn.Module) -> nn.Module:
        return network if self.size == 1 else nn.parallel.DistributedDataParallel(network)


@contextmanager
def join_team(device: str) -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(choose_device(device))
        return
    chosen = choose_device(device)
    if chosen.type == "cuda":
        chosen = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(chosen)
    has_nccl = chosen.type == "cuda" and distributed.is_nccl_available()
    distributed.init_process_group("nccl" if has_nccl else "gloo", timeout=_PATIENCE)
    try:
        yield Team(chosen, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
