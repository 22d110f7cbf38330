"""Fits the predictor's weights and scores them: `python -m scripts.fit_predictor --help`."""
