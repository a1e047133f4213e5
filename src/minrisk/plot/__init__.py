"""Matplotlib figures of models, results and networks.

Each function takes an optional `ax`, and returns the axes that it drew on. Given axes, it touches neither
pyplot nor Matplotlib's settings. A class's colour follows from its position among the model's classes.
"""

from minrisk.plot.bars import measurements, reasons
from minrisk.plot.curves import chernoff, risk_curve, roc
from minrisk.plot.dot_text import dot
from minrisk.plot.effects import effect
from minrisk.plot.evidence import costs, decision_curve, gain_curve, monitor, sweep, thresholds
from minrisk.plot.graphs import network
from minrisk.plot.in_plane import hyperplane, regions
from minrisk.plot.limits import limit
from minrisk.plot.on_line import densities, likelihood_ratio, posteriors, risks
from minrisk.plot.rejection import error_reject
from minrisk.plot.results import calibration, outcomes
from minrisk.plot.shapes import surfaces, transform

__all__ = [
    "calibration",
    "chernoff",
    "costs",
    "decision_curve",
    "densities",
    "dot",
    "effect",
    "error_reject",
    "gain_curve",
    "hyperplane",
    "likelihood_ratio",
    "limit",
    "measurements",
    "monitor",
    "network",
    "outcomes",
    "posteriors",
    "reasons",
    "regions",
    "risk_curve",
    "risks",
    "roc",
    "surfaces",
    "sweep",
    "thresholds",
    "transform",
]
