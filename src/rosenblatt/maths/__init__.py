"""Activations, losses, optimisers and schedules: each one formula for every back end."""
