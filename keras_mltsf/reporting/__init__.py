"""Plots, and the HTML report of `mltsf evaluate`."""

from keras_mltsf.reporting.report import write_report

__all__ = ["write_report"]
