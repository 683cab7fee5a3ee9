"""Where each format keeps a layer's weights and vocabulary."""

from tb_featimp.importers.keras.state.base import LayerState
from tb_featimp.importers.keras.state.listed import ListedState
from tb_featimp.importers.keras.state.numbered import NumberedState
from tb_featimp.importers.keras.state.tracked import tracked_models
from tb_featimp.importers.saved import SavedMetadata

__all__ = ["LayerState", "model_states"]


def model_states(saved: SavedMetadata) -> list[LayerState]:
    """Returns the state of each object in a checkpoint that may be a whole Keras model."""
    if saved.objects:
        return list(tracked_models(saved.objects, saved.reader))
    if saved.listed:
        return [ListedState.of_model(saved)]
    return [NumberedState(saved, "")] if saved.numbered else []
