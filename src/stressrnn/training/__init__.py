"""Fitting networks to a task: the recipe, the optimiser and the loop around it."""
