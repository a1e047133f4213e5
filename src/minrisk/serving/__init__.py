"""A rule as a decision service, and as an MLflow model."""
