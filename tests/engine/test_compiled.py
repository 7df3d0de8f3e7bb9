import os
import shutil
import subprocess
import sys

from ifma import compiled

CALLER = """
from ifma.callee import factor
from ifma.compiled import compiled

@compiled
def scaled(value):
    return value * factor()

print(scaled(7), sum(scaled.stats.cache_hits.values()))
"""
CALLEE = "from ifma.compiled import compiled\n\n@compiled\ndef factor():\n    return {}\n"


def test_a_copy_shares_compiled_loops_until_what_they_call_changes(tmp_path):
    def result_and_cache_hits(copy, factor):
        package = tmp_path / copy / "ifma"
        package.mkdir(parents=True)
        shutil.copy(compiled.__file__, package)
        sources = {"__init__": "", "caller": CALLER, "callee": CALLEE.format(factor)}
        for name, source in sources.items():
            (package / f"{name}.py").write_text(source)
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(package.parent)}
        command = [sys.executable, "-c", "import ifma.caller"]
        return subprocess.check_output(command, env=variables, text=True).split()

    assert result_and_cache_hits("first", 2) == ["14", "0"]
    assert result_and_cache_hits("same", 2) == ["14", "1"]
    assert result_and_cache_hits("upgraded", 3) == ["21", "0"]
