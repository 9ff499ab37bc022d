"""Choosing k voices so that every large enough like-minded group gets its share of them."""

from simworld.panel.baselines import at_random, k_means
from simworld.panel.mpjr import Verdict, Witness, verify
from simworld.panel.sear import select

__all__ = ["Verdict", "Witness", "at_random", "k_means", "select", "verify"]
