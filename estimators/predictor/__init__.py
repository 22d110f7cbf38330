"""The online predictor: each user's likeliest next cells and next places, with calibrated chances."""

from estimators.predictor.online import TOP, Forecasts, Predictors

__all__ = ["TOP", "Forecasts", "Predictors"]
