"""`run.profile`: a trace of a few training steps, for XProf or TensorBoard's profile plug-in."""

import logging
from pathlib import Path

import jax

from algebra_jax.training.trainer import Trainer

logger = logging.getLogger(__name__)

WARM_UP_STEPS, TRACED_STEPS = 10, 5  # The first steps mostly compile.


class Profile:
    """Traces the steps after a warm-up, or the last ones if the run ends before that."""

    def __init__(self, trainer: Trainer, folder: Path, first_step: int, last_step: int) -> None:
        self.trainer, self.folder, self._is_tracing = trainer, folder, False
        self.start = max(min(first_step + WARM_UP_STEPS, last_step - TRACED_STEPS), first_step)

    def before_step(self, step: int) -> None:
        if step == self.start:
            jax.block_until_ready(self.trainer.state)
            jax.profiler.start_trace(self.folder)
            self._is_tracing = True
        elif step == self.start + TRACED_STEPS:
            self.close()

    def close(self) -> None:
        if self._is_tracing:
            self._is_tracing = False
            jax.block_until_ready(self.trainer.state)
            jax.profiler.stop_trace()
            logger.info("A trace for XProf is in the work directory, under %s.", self.folder.name)
