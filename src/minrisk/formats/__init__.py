"""Bytes to values and back: tables, model files and network files."""
