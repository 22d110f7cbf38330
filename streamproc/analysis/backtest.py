"""Scores the service's predictions on a finished set of events. docs/backtest.md defines each figure."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from estimators.measures import ENOUGH_OBSERVATIONS
from streamproc.analysis.backtest_rival import Rival
from streamproc.analysis.backtest_steps import gate_on, steps
from streamproc.engine.gate import ACT
from streamproc.events import Events
from streamproc.settings import Settings

PREDICTION_COLUMNS = ("user", "task", "index", "time", "prediction", "actual", "confidence", "pi_max", "gate")
BINS = 10

# Each chance that is stated, with the prediction that acting on it would follow and the outcome it speaks of.
_FORECASTS = {
    "confidence": ("prediction", "hit"),
    "pi_max": ("prediction", "hit"),
    "explore": ("prediction", "novel"),
}
_RIVALS_FORECAST = {"rival_confidence": ("rival_prediction", "rival_hit")}


@dataclass(frozen=True)
class Backtest:
    """The tables of a backtest. A task with nothing to score has no rows."""

    summary: pl.DataFrame
    """A row a task: accuracy, mean Π_max, calibration errors, and each policy's cost for a prediction."""
    reliability: pl.DataFrame
    """A row for each `task`, `forecast` and bin (`low`, `high`) in use: `count`, `stated`, `observed`."""
    against: pl.DataFrame | None = None
    """A row for each task and `model`, ours and the rival, on the observations that the rival predicts."""


def backtest(events: Events, settings: Settings, rival: Rival | None = None) -> Backtest:
    """Predict each observation from those before it, and score that from each user's 25th on."""
    scores = Scores(settings, rival)
    for chunk in steps(events, settings):
        scores.add(chunk)
    return scores.tables()


class Scores:
    """Sums over chunks of `steps`, so that a backtest's memory does not grow with its predictions."""

    def __init__(self, settings: Settings, rival: Rival | None = None) -> None:
        self._settings = settings
        self._rival = rival
        self._totals: list[pl.DataFrame] = []
        self._bins: list[pl.DataFrame] = []
        self._shared_bins: list[pl.DataFrame] = []

    def predictions(self, events: Events) -> Iterator[pl.DataFrame]:
        """The chunks of a predictions file, each scored as it passes."""
        for chunk in steps(events, self._settings):
            self.add(chunk)
            yield chunk.select(PREDICTION_COLUMNS).with_columns(pl.col("gate").cast(pl.String))
        if self._rival:
            self._rival.check_used()

    def add(self, chunk: pl.DataFrame) -> None:
        """Count the steps of some whole users."""
        scored = chunk.filter(pl.col("index") >= ENOUGH_OBSERVATIONS)
        users = (pl.col("index") == ENOUGH_OBSERVATIONS).sum().cast(pl.Int64).alias("users")
        self._totals.append(
            scored.group_by("task").agg(users, pl.col("listed", "expired").sum().cast(pl.Int64))
        )
        self._bins.append(self._binned(scored, _FORECASTS))
        if self._rival:
            self._shared_bins.append(self._binned(self._rival.beside(scored), _FORECASTS | _RIVALS_FORECAST))

    def tables(self) -> Backtest:
        """The scores of all that was added."""
        bins = _summed(self._bins, "task", "forecast", "bin")
        figures = self._figures(bins)

        def of(forecast: str, **names: str) -> pl.DataFrame:
            return figures.filter(forecast=forecast).select("task", **names)

        parts = [
            _summed(self._totals, "task"),
            figures.filter(forecast="confidence"),
            of(
                "pi_max",
                pi_max="stated",
                calibration_error_pi_max="calibration_error",
                cost_pi_max="cost_gated",
            ),
            of("explore", calibration_error_explore="calibration_error"),
        ]
        summary = pl.concat(parts, how="align").select(
            "task",
            "users",
            "scored",
            "accuracy",
            (pl.col("listed") / pl.col("scored")).alias("accuracy_top_3"),
            "pi_max",
            pl.col("stated").alias("confidence"),
            "calibration_error",
            "calibration_error_pi_max",
            "calibration_error_explore",
            pl.lit(self._settings.hold_cost, pl.Float64).alias("cost_never"),
            "cost_always",
            "cost_pi_max",
            pl.col("cost_gated").alias("cost_confidence"),
            "acted",
            pl.col("expired") / pl.col("scored"),
        )
        reliability = bins.select(
            "task",
            "forecast",
            low=(pl.col("bin") / BINS).round(6),
            high=((pl.col("bin") + 1) / BINS).round(6),
            count="count",
            stated=pl.col("stated") / pl.col("count"),
            observed=pl.col("observed") / pl.col("count"),
        )
        return Backtest(summary, reliability, self._against(self._rival) if self._rival else None)

    def _binned(self, scored: pl.DataFrame, forecasts: dict[str, tuple[str, str]]) -> pl.DataFrame:
        """Sums for each task, forecast and bin. Having no prediction is a miss, stated with no chance."""
        parts = []
        for forecast, (prediction, outcome) in forecasts.items():
            gate = gate_on(scored[forecast].to_numpy(), scored["n"].to_numpy(), self._settings)
            stated, can_act = pl.col(forecast).fill_null(0), pl.col(prediction).is_not_null()
            acts = can_act & pl.Series(gate == ACT)
            rows = scored.lazy().select(
                "task",
                bin=(stated * BINS).cast(pl.Int8).clip(0, BINS - 1),
                stated=stated,
                observed=outcome,
                always_cost=self._cost(can_act, pl.col(outcome)),
                gated_cost=self._cost(acts, pl.col(outcome)),
                acts=acts,
            )
            sums = rows.group_by("task", "bin").agg(
                pl.len().cast(pl.Int64).alias("count"), pl.all().sum().cast(pl.Float64)
            )
            parts.append(sums.with_columns(forecast=pl.lit(forecast)))
        return pl.concat(parts).collect()

    def _cost(self, acts: pl.Expr, hit: pl.Expr) -> pl.Expr:
        """The cost model of [7.3]."""
        return pl.when(acts).then(~hit * self._settings.miss_cost).otherwise(self._settings.hold_cost)

    @staticmethod
    def _figures(bins: pl.DataFrame) -> pl.DataFrame:
        count = pl.col("count").sum()
        return bins.group_by("task", "forecast", maintain_order=True).agg(
            scored=count,
            accuracy=pl.col("observed").sum() / count,
            stated=pl.col("stated").sum() / count,
            calibration_error=(pl.col("stated") - pl.col("observed")).abs().sum() / count,
            cost_always=pl.col("always_cost").sum() / count,
            cost_gated=pl.col("gated_cost").sum() / count,
            acted=pl.col("acts").sum() / count,
        )

    def _against(self, rival: Rival) -> pl.DataFrame:
        rival.check_used()
        figures = self._figures(_summed(self._shared_bins, "task", "forecast", "bin"))
        models = {"confidence": "streamproc", "rival_confidence": rival.name}
        is_stated = (pl.col("forecast") == "confidence") | rival.has_confidence
        return (
            figures.filter(pl.col("forecast").is_in(models))
            .join(
                figures.filter(forecast="pi_max").select("task", pi_max="stated"),
                "task",
                maintain_order="left",
            )
            .select(
                "task",
                pl.col("forecast").replace(models).alias("model"),
                "scored",
                "accuracy",
                "pi_max",
                pl.when(is_stated).then("calibration_error"),
                "cost_always",
                pl.when(is_stated).then("cost_gated").alias("cost_confidence"),
            )
        )


def _summed(parts: list[pl.DataFrame], *keys: str) -> pl.DataFrame:
    return pl.concat(parts).group_by(keys).sum().sort(keys)
