"""Initialisation, the epoch loop, stopping rules and ensembles."""
