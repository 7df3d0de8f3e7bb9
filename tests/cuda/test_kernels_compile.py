import os
import subprocess
import sys

import pytest

COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from ifma.matching.cuda_kernels import census_costs, scan

for kernel, pointers, constants in (
    (census_costs, ["*i64", "*i64", "*u8"], {"nodata_cost": 28, "columns": 8, "block": 256}),
    (scan, ["*u8", "*i32", "*i16"], {"step_penalty": 50, "block": 256}),
):
    kinds = pointers + ["i32"] * (len(kernel.arg_names) - 3 - len(constants)) + ["constexpr"] * len(constants)
    source = triton.compiler.ASTSource(kernel, dict(zip(kernel.arg_names, kinds)), constants)
    for capability in (75, 90):
        assert triton.compile(source, GPUTarget("cuda", capability, 32), {"num_warps": 1}).asm["cubin"]
"""


def test_the_kernels_compile_for_an_old_card_and_a_new_one(tmp_path):
    pytest.importorskip("triton")
    settings = {
        "TRITON_INTERPRET": "0",
        "TRITON_CACHE_DIR": str(tmp_path),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    finished = subprocess.run(
        [sys.executable, "-c", COMPILE], env=os.environ | settings, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr
