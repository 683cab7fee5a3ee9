"""A hand-written TensorFlow training loop that saves and logs when told to."""

import itertools
import time

import numpy as np
import tensorflow as tf

_files = itertools.count()


class Loop:
    """Its one table, `user_embedding`, takes a small random step for each step of training."""

    def __init__(self, logdir, seed=0, keep=None):
        self._logdir, self._rng = logdir, np.random.default_rng(seed)
        self.table = tf.Variable(self._rng.normal(size=(100, 8)).astype("float32"))
        self._state = tf.train.Checkpoint(step=tf.Variable(0, dtype=tf.int64), user_embedding=self.table)
        self._manager = tf.train.CheckpointManager(self._state, str(logdir), max_to_keep=keep)
        self._writer = None

    def resume(self, step):
        time.sleep(0.05)  # Longer than a tick of the file system's clock.
        self._state.restore(f"{self._logdir}/ckpt-{step}").expect_partial()
        return self

    def run(self, until, save_every, log_every=None):
        for step in range(int(self._state.step) + 1, until + 1):
            self.table.assign_add(self._rng.normal(0, 0.02, (100, 8)).astype("float32"))
            self._state.step.assign(step)
            if log_every and step % log_every == 0:
                self._log(step)
            if step % save_every == 0:
                self._manager.save(step)
        return self

    def _log(self, step):
        self._writer = self._writer or event_writer(self._logdir / "train")
        with self._writer.as_default(step):
            tf.summary.scalar("loss", tf.reduce_mean(self.table))
            tf.summary.histogram("embeddings/user", self.table)
        self._writer.flush()


def event_writer(folder):
    return tf.summary.create_file_writer(str(folder), filename_suffix=f".{next(_files):04}")
