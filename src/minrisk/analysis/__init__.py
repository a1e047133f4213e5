"""Questions about a model: risk, bounds, minimax, geometry, information, evaluation."""
