"""How `dot` matches labelled coefficients to variables."""

import pandas as pd
import pyomo.environ as pyo
import pytest
from scipy import sparse

from formulations import InputError, dot

COSTS = {"Paris": 3, "Lyon": 4, "Nice": 2}


@pytest.fixture
def model():
    model = pyo.ConcreteModel()
    model.x = pyo.Var(["Lyon", "Nice", "Paris"])
    model.y = pyo.Var([1, 2, 3])
    model.z = pyo.Var([0, 1, 2])
    model.flow = pyo.Var([1, 2], ["Lyon", "Nice", "Paris"])
    model.Lyon, model.Nice, model.Paris = pyo.Var(), pyo.Var(), pyo.Var()
    return model


@pytest.mark.parametrize("container", [dict, pd.Series])
@pytest.mark.parametrize(
    "get_variables",
    [
        lambda model: model.x,
        lambda model: list(model.x.values()),
        lambda model: model.x.values(),
        lambda model: pd.Series(list(model.x.values())),
        lambda model: dict(model.x.items()),
        lambda model: model.flow[2, :],
        lambda model: [model.flow[2, city] for city in model.x],
        lambda model: [model.Lyon, model.Nice, model.Paris],
    ],
)
def test_coefficients_are_matched_by_label(model, container, get_variables):
    assert dot(container(COSTS), get_variables(model)).linear_coefs == (4, 2, 3)


def test_a_multi_index_is_matched_by_label(model):
    costs = pd.Series({index: 6 - position for position, index in enumerate(model.flow)})[::-1]
    for variables in (model.flow, list(model.flow.values())):
        assert dot(costs, variables).linear_coefs == (6, 5, 4, 3, 2, 1)


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize(
    ("labels", "name", "message"),
    [
        (["Paris", "Lyon ", "Nice"], "x", r"no variable: \['Lyon '\]; variables with no label: \['Lyon'\]"),
        (["3", "1", "2"], "y", r"no variable: \['3', '1', '2'\]; variables with no label: \[1, 2, 3\]"),
        (["Paris", "Lyon", "Nice"], "z", r"no variable: \['Paris', 'Lyon', 'Nice'\]"),
        (["Paris", "Lyon", "Nice", "Lyon"], "x", r"repeated labels: \['Lyon'\]"),
        ([0, 2, 5], "z", r"no variable: \[5\]; variables with no label: \[1\]"),
    ],
)
def test_labels_that_differ_are_named(model, labels, name, message, as_list):
    variables = model.component(name)
    with pytest.raises(InputError, match=message):
        dot(pd.Series(1.0, labels), list(variables.values()) if as_list else variables)


def test_a_default_index_means_position_unless_it_overlaps_the_indices(model):
    costs = pd.Series([3, 4, 2])
    for variables in (model.x, model.z, list(model.y.values())):
        assert dot(costs, variables).linear_coefs == (3, 4, 2)
    with pytest.raises(InputError, match=r"no variable: \[0\]; variables with no label: \[3\]"):
        dot(costs, model.y)
    with pytest.raises(InputError, match=r"in the order \[2, 0, 1\]"):
        dot(costs, [model.z[2], model.z[0], model.z[1]])


def test_the_keys_of_a_sparse_matrix_are_not_labels(model):
    assert str(dot(sparse.dok_array([[0, 5.0, 0]]), model.x)) == "5.0*x[Nice]"
