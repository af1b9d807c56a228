"""The engine's benchmarks still run. What they measure is theirs to judge."""

import re

import pytest

from hack.benchmark.engine.command import main


def test_every_benchmark_runs_on_a_small_cluster(capsys):
    main(["--scale", "0.02", "--runs", "1"])
    printed = capsys.readouterr().out
    assert {"backlog-shared", "scaling", "churn", "drain", "reclaim-8-16"} <= set(re.findall(r"^(\S+):", printed, re.M))
    assert re.search(r"[1-9]\d* gangs started", printed)
    assert re.search(r"were bound, and [1-9][\d,]* evicted", printed)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(["fast"], "no benchmark is named fast"), (["--runs", "0"], "at least 1"), (["--scale", "nan"], "between")],
)
def test_bad_arguments_are_refused(arguments, said, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert said in capsys.readouterr().err
