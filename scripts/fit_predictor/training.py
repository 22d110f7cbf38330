"""Gradient descent on the network of `estimators.predictor.network`, in numpy."""

from typing import NamedTuple

import numpy as np

from estimators.predictor.layout import CHOICES, OTHER, OWN, SHARED, STAY
from estimators.predictor.network import HIDDEN, PLAIN_SCORES, SHAPES, TRUST
from estimators.runs import NEXT_PLACE, TASKS

_BATCH = 256
_PLAIN = slice(PLAIN_SCORES, PLAIN_SCORES + len(TASKS) * OTHER)


class _Pass(NamedTuple):
    context: np.ndarray
    hidden: np.ndarray
    chances: np.ndarray


def split(features):
    """The shared features, and each choice's own."""
    return features[:, :SHARED], features[:, SHARED:].reshape(len(features), CHOICES - OTHER, OWN)


def forward(weights, shared, own, possible):
    """The layers' values. `chances` is shaped (examples, tasks, choices)."""
    count = len(shared)
    context = np.maximum(shared @ weights["context"] + weights["context_bias"], 0)
    steering = context @ weights["steering"] + weights["steering_bias"]
    hidden = (own.reshape(-1, OWN) @ weights["hidden"]).reshape(count, -1, HIDDEN)
    hidden += steering[:, None, :HIDDEN]
    np.maximum(hidden, 0, out=hidden)
    scored = hidden.reshape(-1, HIDDEN) @ weights["output"].T + own.reshape(-1, OWN) @ weights["direct"].T
    scored = scored.reshape(count, -1, len(TASKS)) + own @ steering[:, TRUST:PLAIN_SCORES, None]
    scores = np.concatenate([steering[:, _PLAIN].reshape(count, -1, OTHER), scored.transpose(0, 2, 1)], 2)
    scores = np.where(possible[:, None], scores, -np.inf)
    scores[:, NEXT_PLACE, STAY] = -np.inf
    odds = np.exp(scores - scores.max(axis=2, keepdims=True))
    return _Pass(context, hidden, odds / odds.sum(axis=2, keepdims=True))


def gradients(weights, shared, own, possible, label, weight):
    """The slopes of the weighted cross-entropy."""
    count = len(shared)
    context, hidden, error = forward(weights, shared, own, possible)
    error[np.arange(count)[:, None], np.arange(len(TASKS)), label] -= 1
    error *= weight[:, :, None] / count
    by_row = np.ascontiguousarray(error[:, :, OTHER:].transpose(0, 2, 1)).reshape(-1, len(TASKS))
    hidden_error = (by_row @ weights["output"]).reshape(hidden.shape)
    hidden_error *= hidden > 0
    steering_error = np.zeros((count, len(weights["steering_bias"])), shared.dtype)
    steering_error[:, :HIDDEN] = np.ones(CHOICES - OTHER, shared.dtype) @ hidden_error
    steering_error[:, TRUST:PLAIN_SCORES] = (error[:, :, OTHER:].sum(axis=1, keepdims=True) @ own)[:, 0]
    steering_error[:, _PLAIN] = error[:, :, :OTHER].reshape(count, -1)
    context_error = steering_error @ weights["steering"].T * (context > 0)
    return {
        "context": shared.T @ context_error,
        "context_bias": context_error.sum(axis=0),
        "steering": context.T @ steering_error,
        "steering_bias": steering_error.sum(axis=0),
        "hidden": own.reshape(-1, OWN).T @ hidden_error.reshape(-1, HIDDEN),
        "output": by_row.T @ hidden.reshape(-1, HIDDEN),
        "direct": by_row.T @ own.reshape(-1, OWN),
    }


def _whitening(values):
    """The mean, and a matrix that makes the features nearly uncorrelated, which speeds descent greatly."""
    values = values.astype(np.float64)
    scale = 1 / (values.std(axis=0) + 0.1)
    variances, axes = np.linalg.eigh(np.cov(values * scale, rowvar=False))
    matrix = scale[:, None] * (axes / np.sqrt(variances + 0.2)) @ axes.T
    return values.mean(axis=0).astype(np.float32), matrix.astype(np.float32)


def _on_raw_features(weights, shared_mean, shared_matrix, own_mean, own_matrix):
    """The same network, with the whitening folded into its weights."""
    raw = {name: values.copy() for name, values in weights.items()}
    raw["context"] = shared_matrix @ weights["context"]
    raw["context_bias"] -= shared_mean @ raw["context"]
    raw["hidden"] = own_matrix @ weights["hidden"]
    raw["direct"] = weights["direct"] @ own_matrix.T
    raw["steering_bias"][:HIDDEN] -= own_mean @ raw["hidden"]
    # Centring moves all scored choices alike, which is the same as moving the plain ones the other way.
    raw["steering_bias"][_PLAIN] += np.repeat(raw["direct"] @ own_mean, OTHER)
    for steering in (raw["steering"], raw["steering_bias"][None]):
        steering[:, TRUST:PLAIN_SCORES] = steering[:, TRUST:PLAIN_SCORES] @ own_matrix.T
        steering[:, _PLAIN] += (steering[:, TRUST:PLAIN_SCORES] @ own_mean)[:, None]
    return raw


def train(examples, steps, seed=0, rate=0.002):
    """Weights that minimise the weighted cross-entropy, by Adam with a rate that falls to zero."""
    random = np.random.default_rng(seed)
    importance = examples.weight.sum(axis=1, dtype=np.float64)
    batches = random.choice(len(importance), (steps, _BATCH), p=importance / importance.sum())
    shared, own = split(examples.features[batches[:100].ravel()])
    shared_mean, shared_matrix = _whitening(shared)
    own_mean, own_matrix = _whitening(own[examples.possible[batches[:100].ravel(), OTHER:]])

    spreads = {"context": 0.1, "context_bias": 0.3, "steering": 0.02, "hidden": 0.1, "output": 0.1}
    sizes = np.cumsum([np.prod(shape) for shape in SHAPES.values()])
    flat = np.concatenate([random.normal(0, spreads.get(name, 0), SHAPES[name]).ravel() for name in SHAPES])
    flat = flat.astype(np.float32)
    weights = {
        name: part.reshape(SHAPES[name])
        for name, part in zip(SHAPES, np.split(flat, sizes[:-1]), strict=True)
    }
    mean, square = np.zeros((2, len(flat)), np.float32)
    for step, rows in enumerate(batches):
        shared, own = split(examples.features[rows])
        shared = (shared - shared_mean) @ shared_matrix
        own = ((own - own_mean).reshape(-1, OWN) @ own_matrix).reshape(own.shape)
        weight = examples.weight[rows] / importance[rows, None].astype(np.float32)
        slopes = gradients(weights, shared, own, examples.possible[rows], examples.label[rows], weight)
        slope = np.concatenate([slopes[name].ravel() for name in SHAPES])
        mean += 0.1 * (slope - mean)
        square += 0.005 * (slope * slope - square)
        pace = rate * min((step + 1) / 300, 1 - step / steps)
        flat -= pace * mean / (np.sqrt(square) + 1e-7)
    return _on_raw_features(weights, shared_mean, shared_matrix, own_mean, own_matrix)
