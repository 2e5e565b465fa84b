"""`akv bench`: the recipe's code at the paper's model sizes, beside the plain way of running the same model.

Weights are random and clips are synthetic, as only speed and agreement are measured.
"""
