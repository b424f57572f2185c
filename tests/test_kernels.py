import subprocess
import sys
from pathlib import Path

LOOP = """
from rlcli.kernels import kernel
from callee import answer

def make(function):
    @kernel
    def loop():
        return function()
    return loop

loop = make(answer)
print(loop(), sum(loop.stats.cache_hits.values()))
"""


def test_the_disk_cache_hits_until_a_rule_in_another_file_changes():
    Path("loop.py").write_text(LOOP)

    def run_with(answer):
        rule = f"from rlcli.kernels import rule\n@rule\ndef answer():\n    return {answer}\n"
        Path("callee.py").write_text(rule)
        return subprocess.check_output([sys.executable, "-B", "loop.py"], text=True).split()

    assert [run_with(1), run_with(1), run_with(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
