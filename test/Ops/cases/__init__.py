"""The cases on which each op is held against TensorFlow's own kernel.

A family is a generator of cases, which are saved and compiled together.
"""

from . import (
    codecs,
    elementwise,
    examples,
    images,
    movement,
    neural,
    products,
    quantized,
    rare,
    reduction,
    sparse,
    state,
    strings,
    tokenizers,
    xla,
)

MODULES = (
    codecs,
    elementwise,
    examples,
    images,
    movement,
    neural,
    products,
    quantized,
    rare,
    reduction,
    sparse,
    state,
    strings,
    tokenizers,
    xla,
)
FAMILIES = [family for module in MODULES for family in module.FAMILIES]
