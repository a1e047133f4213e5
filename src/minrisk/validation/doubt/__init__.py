"""What follows when the parameters of a loss are uncertain."""
