"""The README's first command."""

import subprocess
import sys
from pathlib import Path


def test_the_demo_shows_one_gang_run_and_one_wait(tmp_path):
    demo = Path(__file__).parents[2] / "hack" / "demo.py"
    done = subprocess.run([sys.executable, demo, "--once"], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    rows = [line.split()[:-1] for line in done.stdout.splitlines()]
    assert ["pretrain", "Running", "3", "3"] in rows
    assert ["finetune", "Pending", "0", "2", "InsufficientCapacity"] in [row[:5] for row in rows]
