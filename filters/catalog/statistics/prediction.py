"""Predicting a variable from shape, judged on subjects that took no part in the fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapefilters.core.arrays import Floats, Indices

_PENALTIES = np.logspace(-4, 2, 13)  # Relative to the cases' mean squared distance from their mean.
_USUAL_FOLDS, _FEWEST_FOLDS = 10, 5
# The folds share their training cases, so a score varies up to twice as much as over independent ones.
_REACH = 1.96 * np.sqrt(1.5)
_RESAMPLES = 2000


@dataclass(frozen=True)
class Score:
    """A measure of success, with its 95% interval and what guessing gives."""

    measure: str
    value: float
    low: float
    high: float
    chance: float


def _model(coordinates: Floats, grouped: bool) -> Any:
    from sklearn.decomposition import PCA
    from sklearn.linear_model import RidgeClassifierCV, RidgeCV
    from sklearn.pipeline import make_pipeline

    penalties = _PENALTIES * len(coordinates) * coordinates.var(axis=0).sum()
    ridge = RidgeClassifierCV(penalties, class_weight="balanced") if grouped else RidgeCV(penalties)
    return make_pipeline(PCA(svd_solver="full"), ridge)


def fitted_scores(coordinates: Floats, values: Floats, grouped: bool, new: Floats) -> Floats:
    """Fit (N, k) coordinates to N values, and give (M, k) new ones their (M, 1) predicted number, or
    their (M, groups) scores, of which the highest is the predicted group's.
    """
    model = _model(coordinates, grouped).fit(coordinates, values)
    if not grouped:
        return model.predict(new)[:, None]
    scores, found = np.full((len(new), int(values.max()) + 1), -np.inf), model.decision_function(new)
    scores[:, model.classes_.astype(int)] = np.column_stack([-found, found]) if found.ndim == 1 else found
    return scores


def subjects_in_groups(values: Floats, subjects: Indices) -> Indices:
    return np.array([len(np.unique(subjects[values == group])) for group in np.unique(values)])


def folds_of(values: Floats, subjects: Indices, grouped: bool, count: int | None, seed: int) -> list[Indices]:
    """The cases that each fold leaves out. They are whole subjects, and of each group alike.

    With a `count` of 0, each is one subject. That makes its group the smaller one, and so biases the score
    of two groups below chance. It is the default only for more groups, of which one is too small for folds.
    """
    from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, StratifiedGroupKFold

    fewest = int(subjects_in_groups(values * grouped, subjects).min())
    if count is None:
        count = (
            0 if grouped and len(set(values)) > 2 and fewest < _FEWEST_FOLDS else min(_USUAL_FOLDS, fewest)
        )
    shuffled = np.random.default_rng(seed).permutation(subjects.max() + 1)[subjects]
    if not 1 < count <= fewest:
        splitter = LeaveOneGroupOut()
    else:
        splitter = StratifiedGroupKFold(count) if grouped else GroupKFold(count)
    return [left_out for _, left_out in splitter.split(values, values * grouped, shuffled) if len(left_out)]


def cross_validated(coordinates: Floats, values: Floats, grouped: bool, folds: list[Indices]) -> Floats:
    """As `fitted_scores`, for each case from the principal components and the fit of the other folds."""
    scores = np.full((len(values), int(values.max()) + 1 if grouped else 1), -np.inf)
    for left_out in folds:
        others = np.delete(coordinates, left_out, axis=0), np.delete(values, left_out)
        found = fitted_scores(*others, grouped, coordinates[left_out])
        scores[left_out, : found.shape[1]] = found
    return scores


def _share(measure: str, value: float, chance: float, variance_factor: Any) -> Score:
    """A share with Wilson's kind of interval: the true shares from which chance could take it as far."""
    true = np.linspace(0, 1, 2001)
    near = true[np.abs(true - value) <= _REACH * np.sqrt(true * (1 - true) * variance_factor(true)) + 3e-4]
    return Score(measure, value, float(near[0]), float(near[-1]), chance)


def classification_scores(values: Floats, scores: Floats, subjects: Indices) -> list[Score]:
    """The intervals count subjects, not cases. That of the AUC has Newcombe's variance."""
    from sklearn.metrics import roc_auc_score

    right, counts = scores.argmax(axis=1) == values, subjects_in_groups(values, subjects)
    groups, sizes = np.unique(values, return_counts=True)
    balanced = float(np.mean([right[values == group].mean() for group in groups]))
    found = [
        _share("balanced accuracy", balanced, 1 / len(groups), lambda _: np.mean(1 / counts) / len(groups)),
        _share("accuracy", float(right.mean()), sizes.max() / len(values), lambda _: 1 / len(set(subjects))),
    ]
    if len(groups) > 2:
        return found

    def of_auc(auc: Floats) -> Floats:
        return (1 + (counts.mean() - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))) / counts.prod()

    return [_share("AUC", float(roc_auc_score(values, scores[:, 1])), 0.5, of_auc), *found]


def regression_scores(values: Floats, predicted: Floats, subjects: Indices, seed: int) -> list[Score]:
    """The intervals come from drawing subjects at random."""
    places = np.unique(subjects, return_inverse=True)[1]
    count = places.max() + 1
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    weights = np.vstack([np.ones(count), draws])[:, places]
    weights /= weights.sum(axis=1, keepdims=True)
    errors, offsets = predicted - values, values - values.mean()
    figures = {
        "mean absolute error": (weights @ np.abs(errors), np.abs(offsets).mean()),
        "R²": (1 - weights @ errors**2 / np.maximum(weights @ offsets**2, 1e-300), 0),
    }
    scores = []
    for name, (found, chance) in figures.items():
        low, high = np.quantile(found[1:], [0.025, 0.975]).tolist()
        scores.append(Score(name, float(found[0]), low, high, float(chance)))
    return scores
