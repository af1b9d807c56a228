import pytest

from gangsched.model.policy import Policy
from gangsched.simulator.inputs import Inputs, load
from gangsched.simulator.replay import replay

HOUR, WEEK = 3600, 7 * 86400


@pytest.fixture
def starts(write):
    def run(rows, nodes, **policy):
        """The names of the jobs, each with its start, in the order of their starts."""
        jobs = write("jobs.csv", "\n".join(["name,submit,size,runtime,queue,user", *rows]))
        outcome = replay(load(Inputs(csv=jobs, nodes=(nodes,)), Policy()), Policy(**policy))
        return {each.job.name: each.start for each in sorted(outcome.histories, key=lambda each: each.start)}

    return run


@pytest.mark.parametrize(("half_life", "first"), [(WEEK, "idle"), (0, "again")])
def test_a_team_that_held_everything_for_a_week_goes_behind_an_idle_one(starts, half_life, first):
    rows = [f"week,0,4,{WEEK},a,", f"again,{WEEK - 120},4,{HOUR},a,", f"idle,{WEEK - 60},4,{HOUR},b,"]
    assert list(starts(rows, 4, usage_half_life=half_life))[1] == first


def test_a_colleague_behind_one_users_200_jobs_is_among_the_next_two_to_start(starts):
    rows = [f"sweep-{n},0,1,{HOUR + 97 * (n % 7)},,ann" for n in range(200)]
    order = starts([*rows, f"colleague,5000,1,{HOUR},,bob"], 4)
    assert "colleague" in [name for name, start in order.items() if start >= 5000][:2]


@pytest.mark.parametrize(("size", "hours", "passes"), [(3, 9, False), (3, 2, True), (4, 9, True)])
def test_only_a_short_or_equally_large_job_passes_one_that_has_waited_half_a_day(write, size, hours, passes):
    rows = [f"large-{n},{n},4,{10 * HOUR},{10 * HOUR},ann" for n in range(5)]
    rows.append(f"light,{15 * HOUR},{size},{hours * HOUR},{hours * HOUR},bob")
    jobs = write("jobs.csv", "\n".join(["name,submit,size,runtime,limit,user", *rows]))
    outcome = replay(load(Inputs(csv=jobs, nodes=(4,)), Policy()), Policy())
    start = {each.job.name: each.start for each in outcome.histories}
    assert (start["light"] < start["large-3"]) == passes
