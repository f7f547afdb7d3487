"""Models after the guides of Keras and its libraries, written without regard to supported ops.

They are small, and have random weights. As in `users`, each function in MODELS saves a SavedModel
in the folder it is given and returns requests.
"""

from . import hub_guides, keras_guides, recommender_guides, text_guides, transform_guides

MODELS = [
    make
    for module in (keras_guides, hub_guides, text_guides, recommender_guides, transform_guides)
    for make in module.MODELS
]
