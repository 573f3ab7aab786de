"""The parts of `fit_forecast`."""
