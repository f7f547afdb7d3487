"""The cases on which each op is held against TensorFlow's own kernel.

A family is a generator of cases, which are saved and compiled together.
"""

import importlib
import pkgutil

MODULES = [
    importlib.import_module(f".{module.name}", __name__)
    for module in pkgutil.iter_modules(__path__)
]
FAMILIES = [family for module in MODULES for family in module.FAMILIES]
