"""Where each format keeps a layer's weights and vocabulary."""

from tb_featimp.importers.keras.places.base import Place
from tb_featimp.importers.keras.places.listed import ListedPlace
from tb_featimp.importers.keras.places.numbered import NumberedPlace
from tb_featimp.importers.keras.places.tracked import tracked_models
from tb_featimp.importers.saved import Saved

__all__ = ["Place", "model_places"]


def model_places(saved: Saved) -> list[Place]:
    """Every place in a checkpoint that may hold a whole Keras model."""
    if saved.objects:
        return list(tracked_models(saved.objects, saved.reader))
    if saved.listed:
        return [ListedPlace.of_model(saved)]
    return [NumberedPlace(saved, "")] if saved.numbered else []
