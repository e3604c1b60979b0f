"""`stepscope run` on ordinary programs, against their own counts.

`./dev bench run` compares the times.
"""

from functools import cache

import pytest
from ordinary import PROGRAMS, profile

from command import data

each_program = pytest.mark.parametrize("name", PROGRAMS)


@pytest.fixture(scope="module")
def result_of(tmp_path_factory):
    @cache
    def run_once(name):
        return profile(PROGRAMS[name], PROGRAMS[name].test_size, tmp_path_factory.mktemp(name))

    return run_once


def rank_of(result):
    (rank,) = result.analysis()["ranks"]
    return rank


def calls(result, *options):
    rows = result.rows(*options)
    return {key: rows[key]["count"] for key in result.truth["operators"] if key in rows}


def true_calls(result):
    """Those of the recorded steps. Where only some are recorded, all steps are alike."""
    recorded, steps = rank_of(result)["step_count"], result.truth["steps"]
    return {key: count * recorded // steps for key, count in result.truth["operators"].items()}


@each_program
def test_each_iteration_or_request_is_one_step(result_of, name):
    result = result_of(name)
    assert data("table", result.folder)["steps"] == result.truth["steps"]
    recorded = rank_of(result)["step_count"]
    assert result.rows()["ProfilerStep*"]["count"] == recorded >= min(result.truth["steps"], 100)


@each_program
def test_validation_passes_and_checkpoints_are_counted(result_of, name):
    result = result_of(name)
    rank = rank_of(result)
    for key, true_key in (("validation", "validation_passes"), ("checkpoints", "checkpoints")):
        count = rank[key]["count"] if rank.get(key) else 0
        assert count == result.truth.get(true_key, 0), key


@each_program
def test_the_table_has_the_calls_of_steps_alone(result_of, name):
    result = result_of(name)
    assert calls(result) == true_calls(result)


@each_program
def test_the_table_adds_the_calls_of_validation_on_request(result_of, name):
    result = result_of(name)
    in_validation = result.truth.get("validation_operators", {})
    assert calls(result, "--include-validation") == {
        key: count + in_validation.get(key, 0) for key, count in true_calls(result).items()
    }


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "server"])
def test_a_trainers_phases_are_found(result_of, name):
    result = result_of(name)
    found = {phase["name"] for phase in rank_of(result)["mean_phases"] if phase["time_us"] > 0}
    assert found >= set(result.truth["phases_us"])


@pytest.mark.parametrize("name", [name for name in PROGRAMS if PROGRAMS[name].language == "Python"])
def test_a_python_model_has_layers(result_of, name):
    assert rank_of(result_of(name))["layers"]


@pytest.mark.parametrize("name", ["mnist", "mnist-workers"])
def test_a_slow_cpp_loader_is_a_finding(result_of, name):
    assert "data-loader" in {finding["id"] for finding in result_of(name).analysis()["findings"]}


@each_program
def test_the_ending_fits_on_a_screen(result_of, name):
    ending = result_of(name).ending
    assert 0 < len(ending.splitlines()) <= 40, ending


@each_program
def test_advice_is_in_the_programs_language_only(result_of, name):
    (other,) = {"C++", "Python"} - {PROGRAMS[name].language}
    assert f"In {other}" not in result_of(name).ending
