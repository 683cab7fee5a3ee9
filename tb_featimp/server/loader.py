"""TensorBoard's entry point. An error on import would stop TensorBoard, so this imports next to nothing."""

import argparse
import logging
import os
from typing import Any

from tensorboard.plugins import base_plugin

from tb_featimp.errors import FeatimpError
from tb_featimp.service.flags import add_data_flags, add_model_flags, options_from
from tb_featimp.summaries import PLUGIN_NAME

FLAG_PREFIX = "featimp_"
_LOGGED_STEPS_KEPT = 1000  # As for scalars. TensorBoard would keep 10 or 100 steps of our summary.


class FeatureImportanceLoader(base_plugin.TBLoader):  # type: ignore[misc]
    def define_flags(self, parser: argparse.ArgumentParser) -> None:
        group = parser.add_argument_group("Feature Importance plugin")
        add_model_flags(group, FLAG_PREFIX)
        add_data_flags(group, FLAG_PREFIX)
        group.add_argument(
            f"--{FLAG_PREFIX}watch",
            action="store_true",
            help="read checkpoints into the history from the start, and not only once the tab is opened",
        )

    def fix_flags(self, flags: argparse.Namespace) -> None:
        try:
            options_from(flags, FLAG_PREFIX)
        except FeatimpError as error:
            raise base_plugin.FlagsError(str(error)) from error
        for flag in ("features", "data", "train_data", "vocabularies"):
            path = getattr(flags, FLAG_PREFIX + flag)
            if path and not os.path.exists(os.path.expanduser(path)):
                raise base_plugin.FlagsError(f"--{FLAG_PREFIX}{flag}: {path} does not exist. Check the path.")
        flags.samples_per_plugin = {PLUGIN_NAME: _LOGGED_STEPS_KEPT, **(flags.samples_per_plugin or {})}

    def load(self, context: Any) -> Any:
        try:
            from tb_featimp.server.plugin import FeatureImportancePlugin

            return FeatureImportancePlugin(context)
        except Exception as error:
            logging.getLogger("tensorboard").error(
                "The Feature Importance tab is absent: %s: %s. Reinstall tb-featimp with its dependencies.",
                type(error).__name__,
                error,
            )
            return None
