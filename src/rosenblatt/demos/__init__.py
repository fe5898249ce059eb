"""The classic experiments, written with the public API alone.

Each prints its result, saves its pictures in ``folder``, and returns their paths.
"""

from rosenblatt.demos.flipping import bit_flip
from rosenblatt.demos.gates import xor
from rosenblatt.demos.lines import perceptron

__all__ = ["bit_flip", "perceptron", "xor"]
