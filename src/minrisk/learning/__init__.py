"""Data to models."""
