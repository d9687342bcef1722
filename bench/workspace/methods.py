"""Raise a stage's number whenever the same inputs would give it other outputs.

DVC cannot depend on an installed package, so the inventory hands each stage its number, and a new
one reruns that stage and those below it.
"""

STAGES = {
    "inventory": 2,  # covers the reading of images, for their pixel hashes
    "manifest": 3,
    "splits": 3,
    "features": 1,
    "evaluate": 2,
    "board": 4,
    "sweep": 1,
    "controls": 1,
    "perturbed": 1,
    "robustness": 1,
    "explain": 2,
}
METHODS = STAGES | {"demo": 1, "copies": 1}
