"""Evidence, priors and posterior probabilities of models. Arrays only, no sympy."""
