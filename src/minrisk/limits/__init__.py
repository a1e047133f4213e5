"""Finding the cheapest rule within some limits."""
