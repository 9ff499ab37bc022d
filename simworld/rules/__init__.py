"""Opinion change with no language model and no speech: baselines, and the way to a million people."""

from simworld.rules.classical import BoundedConfidence, Deffuant, DeGroot, FriedkinJohnsen
from simworld.rules.conditional_logit import Fitted, fit

__all__ = ["BoundedConfidence", "DeGroot", "Deffuant", "Fitted", "FriedkinJohnsen", "fit"]
