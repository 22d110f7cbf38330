"""Tests of the commands that generate, replay, backtest and simulate, and of their output."""
