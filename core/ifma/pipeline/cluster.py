"""Sending tiles to a Dask cluster."""

from __future__ import annotations

import hashlib
import pickle  # nosec B403
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import ifma
from ifma.errors import IfmaError, InputError
from ifma.extras import require_extra
from ifma.matching.matcher import BASELINES, Matcher, load_matcher
from ifma.pipeline.store import job_key
from ifma.pipeline.work import TileTask

_CONNECT_S, _NO_WORKERS_S, _POLL_S = 10, 120, 2
_AHEAD_PER_THREAD, _END_BYTES = 3, 1 << 16
_loading = threading.Lock()
# The model, the device and the foundation model, and what tells one model file from its successor.
MatcherChoice = tuple[str, str, str | None, str]


class Cluster:
    def __init__(self, client: Any, address: str, choice: MatcherChoice) -> None:
        self._client, self._address, self._choice = client, address, choice
        self.model, self.devices, self.notices = choice[0], list[str](), list[str]()

    def used(self) -> tuple[str, Sequence[str]]:
        return ", ".join(self.devices), self.notices

    def check(self, files: Sequence[Path]) -> None:
        """Raises InputError unless every worker has this code, reads the same files and loads the matcher."""
        paths = [str(path.absolute()) for path in files if path.is_file()]
        expected, choice = describe_machine(paths), self._choice

        def look() -> tuple:
            # Sent as code, not by name, so that it can report a worker that has no IFMA Stereo.
            from importlib import import_module

            module = import_module("ifma.pipeline.cluster")
            found = module.describe_machine(paths)
            return (
                found,
                (matcher := module.worker_matcher(choice)).device if found == expected else "",
                matcher.notices if found == expected else (),
            )

        answers = self._client.run(look, on_error="return")
        if not answers:
            raise InputError(f"The cluster at {self._address} has no workers. Start some with 'dask worker'.")
        for worker, answer in answers.items():
            if isinstance(answer, Exception):
                raise InputError(
                    f"The worker {worker} cannot run IFMA Stereo {ifma.__version__} ({answer}). Set it up "
                    "like this machine."
                )
            found, device, notices = answer
            if found["code"] != expected["code"]:
                raise InputError(
                    f"The worker {worker} has IFMA Stereo {found['code']}, and this machine "
                    f"{expected['code']}. Install the same."
                )
            if unlike := [path for path in paths if found[path] != expected[path]]:
                raise InputError(
                    f"The worker {worker} cannot read {unlike[0]}, or has another file there. Share it "
                    "under the same path."
                )
            self.devices, self.notices = sorted({*self.devices, device}), [*self.notices, *notices]

    def run(self, tasks: Sequence[TileTask]) -> Iterator[tuple[TileTask, bytes | Exception]]:
        """Dask gives a dead worker's tiles to the others."""
        try:
            yield from self._outcomes(tasks)
        except IfmaError:
            raise
        except Exception as error:  # Dask raises many kinds, by what it was doing when the scheduler went.
            raise IfmaError(
                f"The cluster at {self._address} stopped answering ({type(error).__name__}). Start it again "
                "and repeat the command, which carries on from the finished tiles."
            ) from error

    def _outcomes(self, tasks: Sequence[TileTask]) -> Iterator[tuple[TileTask, bytes | Exception]]:
        from distributed import TimeoutError as NoneFinishedError  # Before Python 3.11, not the built-in one.
        from distributed import wait

        waiting, running, seen_s = iter(tasks), dict[Any, TileTask](), time.monotonic()
        while True:
            if threads := sum(self._client.nthreads().values()):
                seen_s = time.monotonic()
            elif time.monotonic() - seen_s > _NO_WORKERS_S:
                raise IfmaError(
                    f"The cluster at {self._address} has lost all its workers. Start some, and repeat the "
                    "command."
                )
            for task in islice(waiting, max(_AHEAD_PER_THREAD * max(threads, 1) - len(running), 0)):
                # As bytes, so that the scheduler need not open the images.
                arguments = pickle.dumps(task), self._choice, code_version()
                running[self._client.submit(run_on_worker, *arguments, pure=False)] = task
            if not running:
                return
            try:
                finished = wait(list(running), _POLL_S, "FIRST_COMPLETED").done
            except NoneFinishedError:
                continue
            for future in finished:
                try:
                    outcome = future.result()
                except Exception as error:
                    outcome = error
                yield running.pop(future), outcome


@contextmanager
def connect(
    address: str, model: str, device: str, foundation: str | None, files: Sequence[Path]
) -> Iterator[Cluster]:
    # Workers have other working folders.
    model = model if model in ("default", *BASELINES) else str(Path(model).absolute())
    choice = model, device, foundation, job_key([Path(model)], None)
    require_extra("cluster", "--scheduler")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler {address} does not answer ({error}). Give the address that 'dask scheduler' prints."
        ) from error
    with client:
        cluster = Cluster(client, address, choice)
        cluster.check(files)
        yield cluster


@lru_cache(maxsize=1)
def code_version() -> str:
    """The release, and a digest that tells checkouts of one release apart, whatever their line ends."""
    digest, package = hashlib.sha256(), Path(ifma.__file__).parent
    for path in sorted([*package.rglob("*.py"), *package.rglob("*.safetensors")], key=Path.as_posix):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return f"{ifma.__version__} ({digest.hexdigest()[:8]})"


def describe_machine(paths: Sequence[str]) -> dict[str, str | None]:
    """The code's version, and each file's size and the digest of its ends."""
    found: dict[str, str | None] = {"code": code_version()}
    for path in paths:
        try:
            with Path(path).open("rb") as file:
                start = file.read(_END_BYTES)
                size = file.seek(max(file.seek(0, 2) - _END_BYTES, 0))
                found[path] = f"{size} {hashlib.sha256(start + file.read()).hexdigest()}"
        except OSError:
            found[path] = None
    return found


def worker_matcher(choice: MatcherChoice) -> Matcher:
    with _loading:
        return _cached_matcher(choice)


@lru_cache(maxsize=1)
def _cached_matcher(choice: MatcherChoice) -> Matcher:
    return load_matcher(*choice[:3])


def run_on_worker(task: bytes, choice: MatcherChoice, version: str) -> bytes | Exception:
    if version != code_version():  # It joined after the check.
        return IfmaError(f"a worker has IFMA Stereo {code_version()}, not {version}")
    return pickle.loads(task).run(lambda: worker_matcher(choice))  # nosec B301
