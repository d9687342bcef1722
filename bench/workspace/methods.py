"""Raise a stage's number whenever the same inputs would give it other outputs.

DVC cannot depend on an installed package, so the inventory hands each stage its number, and a new
one reruns that stage and those below it.
"""

METHODS = {
    "demo": 1,
    "pixels": 1,
    "manifest": 1,
    "splits": 1,
    "features": 1,
    "evaluate": 1,
    "board": 1,
}
