"""One fit of a study by any method, as a `Network`."""

import dataclasses
from typing import NamedTuple

import numpy as np

from tracewire.analysis.prediction import FEWEST_ROWS, prediction_gain
from tracewire.analysis.preparation import Prepared, prepare
from tracewire.analysis.study import Study
from tracewire.analysis.trained import as_in_training, kept
from tracewire.arrays import Array, Bool, Float, Floats
from tracewire.columns import P_VALUE, PROBABILITY, Q_VALUE, Column
from tracewire.cuts import Cut, make_required_certain
from tracewire.errors import listed
from tracewire.execution.run import Run
from tracewire.methods.base import BY_TRAJECTORY, Estimate, Method, Problem
from tracewire.network import Network
from tracewire.numerics.ranking import q_values
from tracewire.numerics.rows import Rows
from tracewire.options import changed

Matrix = Float[Array, "source target"]


class Plan(NamedTuple):
    """What decides a fit, but for the study and the seed."""

    method: Method
    cut: Cut


class Refit(NamedTuple):
    """What a worker needs to fit a selection of the study."""

    study: Study
    plan: Plan
    seed: int
    device: str


def _flipped(prepared: Prepared) -> Bool[Array, "source target"]:
    """The pairs in which just one node is the negative of the copy that was fitted."""
    return prepared.allowed & (prepared.sign[:, None] != prepared.sign)


def _pop_columns(estimate: Estimate, prepared: Prepared) -> dict[Column, Matrix]:
    """In the user's nodes. Each leaves `estimate` as it is restored, so that a large one is never held twice."""
    given = estimate.columns
    columns = {column: prepared.restored(np.asarray(given.pop(column)), column.fill) for column in list(given)}
    if (prepared.sign < 0).any():
        flipped = _flipped(prepared)
        negated = {column.name: -matrix[flipped] for column, matrix in columns.items() if column.signed}
        for column, matrix in columns.items():
            if column.signed:
                matrix[flipped] = negated[column.other_bound or column.name]
    if P_VALUE in columns and Q_VALUE not in columns:
        columns[Q_VALUE] = q_values(columns[P_VALUE], prepared.allowed)
    return columns


def _arrays(estimate: Estimate, prepared: Prepared) -> dict[str, Floats]:
    arrays = {name: prepared.restored(array) for name, array in estimate.arrays.items()}
    for name, part in estimate.signed.items():
        arrays[name][part][..., _flipped(prepared)] *= -1
    return arrays


def _network(estimate: Estimate, study: Study, plan: Plan, prepared: Prepared, seed: int) -> Network:
    given = np.asarray(estimate.scores)
    if not np.isfinite(given).all():
        raise FloatingPointError(f"{plan.method.name} gave scores that are not finite")
    scores = prepared.restored(given)
    scores[prepared.required] = scores.max()
    restored = _pop_columns(estimate, prepared)
    columns = {column.name: matrix for column, matrix in restored.items()}
    if plan.method.calibrated:
        make_required_certain(columns, prepared.required)
    data = {
        "source": study.source,
        "summary": str(study),
        "time_step": prepared.time_step,
        "time_unit": study.time_unit,
    }
    return Network(
        nodes=list(study.nodes[: study.shown]),
        scores=scores,
        selected=prepared.required,
        rule="",
        allowed=prepared.allowed,
        required=prepared.required,
        columns=columns,
        arrays=_arrays(estimate, prepared),
        diagnostics=estimate.diagnostics | {"samples": prepared.samples},
        status=estimate.status,
        provenance={
            "method": plan.method.name,
            "class": type(plan.method).__name__,
            "options": dataclasses.asdict(plan.method),
            "default_cut": changed(plan.method._default_cut()),
            "calibrated": plan.method.calibrated,
            "seed": seed,
            "data": data,
        },
        notes=[*prepared.notes, *estimate.notes],
        warnings=[*prepared.warnings, *estimate.warnings],
        parts={name: _network(part, study, plan, prepared, seed) for name, part in estimate.parts.items()},
        _traces={},
        _trained=kept(estimate.learned, study, prepared) if estimate.learned else None,
        _declared={column.name: column for column in restored},
    )._cut_by(plan.cut)


def _with_every_trajectory(network: Network, study: Study, problem: Problem) -> Network:
    """A trajectory that was too short to fit keeps its place among the graphs, so that the later ones keep theirs."""
    labels, fitted = list(dict.fromkeys(each.label for each in study.recordings)), problem.recordings()
    if BY_TRAJECTORY not in network.arrays or len(labels) == len(fitted):
        return network
    graphs = np.zeros((len(labels), *network.scores.shape))
    graphs[[label in fitted for label in labels]] = network.arrays[BY_TRAJECTORY]
    left_out = listed(label for label in labels if label not in fitted)
    doubt = f"these trajectories have no two steps in a row, so their graphs are empty: {left_out}"
    return dataclasses.replace(
        network, arrays={**network.arrays, BY_TRAJECTORY: graphs}, warnings=[*network.warnings, doubt]
    )


def _within_a_step(network: Network, method: Method) -> Bool[Array, "source target"]:
    for column in network._declarations:
        if column.unit == "steps":
            return network.columns[column.name] == 0
    return np.full(network.scores.shape, method.models == "same-step")


def _with_prediction_check(network: Network, method: Method, problem: Problem, prepared: Prepared) -> Network:
    fitted = np.flatnonzero(prepared.allowed.any(0) | prepared.allowed.any(1))
    node_in_place = np.zeros(problem.nodes, int)
    node_in_place[prepared.place[fitted]] = fitted
    pairs = np.ix_(node_in_place, node_in_place)
    edges = network.selected[pairs] & problem.reported
    same_step = edges & _within_a_step(network, method)[pairs]
    rows = Rows.of(problem.trajectories, problem.predicted)
    gain = np.full(len(network.nodes), np.nan)
    gain[fitted] = prediction_gain(rows, network.scores[pairs], edges & ~same_step, same_step)[prepared.place[fitted]]
    warnings = list(network.warnings)
    if np.isnan(gain).all():
        warnings.append(f"under {FEWEST_ROWS} transitions are too few to check the edges on held-out steps")
    diagnostics = {**network.diagnostics, "prediction_gain": gain, "checked_rule": network.rule}
    return dataclasses.replace(network, diagnostics=diagnostics, warnings=warnings)


def _nothing(method: Method, places: int) -> Estimate:
    """The estimate where no pair is left to fit. It has the columns that the method's cuts need."""
    columns = [P_VALUE] if method.has_p_values else [PROBABILITY]
    if method.calibrated:
        columns += [PROBABILITY, Q_VALUE]
    matrices = {column: np.full((places, places), float(column.fill)) for column in columns}
    return Estimate(np.zeros((places, places)), matrices, status="no pair was left to fit")


def fit(study: Study, plan: Plan, run: Run, *, check: bool = True) -> Network:
    prepared = prepare(study, plan.method)
    problem = prepared.problem
    if problem and study.trained:
        problem, doubts = as_in_training(problem, study, prepared)
        prepared = dataclasses.replace(prepared, warnings=[*prepared.warnings, *doubts])
    estimate = plan.method.fit(problem, run) if problem else _nothing(plan.method, prepared.place.max() + 1)
    network = _network(estimate, study, plan, prepared, run.seed)
    if problem:
        network = _with_every_trajectory(network, study, problem)
    if check and problem and problem.trajectories:
        return _with_prediction_check(network, plan.method, problem, prepared)
    return network
