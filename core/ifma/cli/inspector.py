"""The engine behind the Match inspector: one JSON request a line in, one answer a line out.

A request is {"id", "raster", "evaluation"?, "column"?, "row"?}; without a place it only gets ready. The
answer has the same id, and "event" is "ready", "match" or "error". The process ends when its input closes.
"""

from __future__ import annotations

import json
import sys
import traceback
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ifma.cli.printing import print_json
from ifma.errors import IfmaError
from ifma.matching.matcher import Matcher, load_matcher
from ifma.pipeline.inspected import InspectedResult


@lru_cache(maxsize=2)
def warm_matcher(model: str) -> Matcher:
    """On the processor: a small window gains nothing from a GPU, whose memory a run may need."""
    matcher = load_matcher(model, "cpu")
    matcher.warm_up()
    return matcher


def answer(request: dict) -> dict:
    # Opened anew each time, so that a replaced result is seen and Windows holds no lock on it.
    evaluation = request.get("evaluation")
    with InspectedResult(Path(request["raster"]), Path(evaluation) if evaluation else None) as result:
        if "column" not in request:
            # A first look loads the compiled loops too.
            with suppress(IfmaError):
                result.at(result.middle[0], result.middle[1], warm_matcher)
            warm_matcher(result.model)
            return {"event": "ready"}
        return {"event": "match", **result.at(request["column"], request["row"], warm_matcher)}


def serve() -> None:
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            reply = answer(request)
        except IfmaError as error:
            reply = {"event": "error", "message": str(error)}
        except Exception as error:
            traceback.print_exc()
            reply = {"event": "error", "message": f"The inspector failed unexpectedly ({error!r})."}
        print_json({"id": request.get("id"), **reply})


if __name__ == "__main__":
    serve()
