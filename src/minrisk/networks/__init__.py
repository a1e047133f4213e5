"""Belief networks and influence diagrams."""
