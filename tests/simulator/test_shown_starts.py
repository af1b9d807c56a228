import pytest

HEADER = "submit,size,runtime,limit\n"


@pytest.mark.parametrize(("runtime", "near"), [(1000, 1), (500, 1), (499, 0), (2000, 1), (2001, 0)])
def test_the_first_start_that_was_shown_is_the_one_that_counts(write, figures, runtime, near):
    jobs = write("jobs.csv", f"{HEADER}0,1,{runtime},1000\n0,1,5,5\n")
    told = figures("--csv", jobs, "--nodes", "1", "--check-starts")["shown_starts"]
    assert (told["jobs"], told["share_within_factor_2"]) == (1, near)
    assert (told["estimated"], told["guessed"]["jobs"]) == ({"jobs": 1, "within_factor_2": near}, 0)


def test_checking_changes_no_other_figure(write, figures):
    rows = "".join(f"{at * 200},{1 + at % 3},{300 + at * 37 % 900},{1500 if at % 2 else ''}\n" for at in range(40))
    given = "--csv", write("jobs.csv", HEADER + rows), "--nodes", "4"
    checked = figures(*given, "--check-starts")
    assert checked["shown_starts"]["jobs"] > 10
    assert checked | {"shown_starts": None} == figures(*given)


@pytest.mark.parametrize(("runtime", "near"), [("4h", 1), ("20h", 0)])
def test_a_start_that_follows_from_no_declaration_counts_as_a_guess(write, figures, runtime, near):
    jobs = write("jobs.csv", f"{HEADER}0,1,{runtime},\n2h,1,5,\n")
    told = figures("--csv", jobs, "--nodes", "1", "--check-starts")["shown_starts"]
    assert (told["guessed"], told["estimated"]["jobs"]) == ({"jobs": 1, "within_factor_2": near}, 0)
