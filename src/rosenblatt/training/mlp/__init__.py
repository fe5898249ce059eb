"""Trains the network of an MLP estimator, by scikit-learn's rules."""
