"""python -m demo [--torch] [--folder FOLDER] [--no-serve] [TensorBoard's own flags]"""

import argparse
import os
import shutil
import threading
from importlib import import_module
from pathlib import Path

from rich.progress import Progress

from demo import flights

_TRAINING_ROWS_SAVED = 3000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m demo", description="Other flags go to TensorBoard.")
    parser.add_argument("--folder", type=Path, default=Path(__file__).parent / "run", help="where to write")
    parser.add_argument("--torch", action="store_true", help="train in PyTorch instead of Keras")
    parser.add_argument("--no-serve", action="store_true", help="train only")
    flags, tensorboard_flags = parser.parse_known_args()
    prepare(flags.folder, "PyTorch" if flags.torch else "TensorFlow")
    if flags.torch:
        tensorboard_flags.insert(0, f"--featimp_features={flags.folder / 'features.json'}")
    if not flags.no_serve:
        serve(flags.folder, tensorboard_flags)


def prepare(folder: Path, framework: str = "TensorFlow") -> None:
    """Writes logs/, the held-back rows.csv and a sample of the training rows, train.csv."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with Progress() as progress:
        task = progress.add_task(f"Loading {framework}", total=None)
        training = import_module("demo.train_torch" if framework == "PyTorch" else "demo.train")
        rows, held_back = flights.load()
        shutil.rmtree(folder / "logs", ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        flights.save(held_back, folder / "rows.csv")
        flights.save(flights.take(rows, slice(_TRAINING_ROWS_SAVED)), folder / "train.csv")
        progress.update(task, description="Training on flight delays", total=training.EPOCHS)
        training.train(rows, held_back, folder / "logs", lambda: progress.advance(task))


def serve(folder: Path, extra_flags: list[str]) -> None:
    from tensorboard.program import TensorBoard

    board = TensorBoard()
    board.configure(
        [
            "tensorboard",
            f"--logdir={folder / 'logs'}",
            f"--featimp_data={folder / 'rows.csv'}",
            f"--featimp_train_data={folder / 'train.csv'}",
            f"--featimp_label={flights.LABEL}",
            *extra_flags,
        ]
    )
    print(f"\nOpen {board.launch()}#feature_importance  (Ctrl-C stops the server)", flush=True)
    try:
        threading.Event().wait()
    except KeyboardInterrupt:
        print()


if __name__ == "__main__":
    main()
