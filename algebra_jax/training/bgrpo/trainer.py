"""What a run needs of BGRPO besides its step: a state on the devices, logs, and a plan."""

import logging
from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from algebra_jax.hardware import devices, memory
from algebra_jax.hardware.flops import count_flops
from algebra_jax.models import Parameters
from algebra_jax.training.bgrpo import step as programs
from algebra_jax.training.bgrpo.batching import Shape
from algebra_jax.training.bgrpo.departures import WithDepartures
from algebra_jax.training.bgrpo.step import Statistics
from algebra_jax.training.optimizer import first_moments
from algebra_jax.training.rewards import Group
from algebra_jax.training.trainer import Run, State

logger = logging.getLogger(__name__)

SIGNAL_WINDOW = 128  # The warning about equal rewards looks at this many groups.


class BgrpoTrainer(WithDepartures):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._recent: deque[dict[str, float]] = deque(maxlen=SIGNAL_WINDOW)
        self._has_warned = False
        self._flops: dict[Shape, float] = {}

    def first_state(self, params: Parameters) -> State:
        moments = first_moments(self.bgrpo, params)
        return {"params": params, "reference": params, "optimizer": moments}

    def start(self, state: State, step: int) -> None:
        local = devices.replicated(devices.mesh_of(jax.local_devices()))  # as `pmap` takes them
        self.state = jax.device_put(devices.to_host(state), local)

    def saved_state(self) -> State:
        return devices.from_host(devices.to_host(self.state), self.state_shapes)

    def learn_from(self, groups: Sequence[Group], step: int) -> Statistics:
        shares = devices.gather_json([_report(group) for group in groups])
        reports = [report for share in shares for report in share]
        self._warn_if_no_signal(reports)
        with jax.transfer_guard_host_to_device("allow"):  # `pmap` places the batches itself.
            statistics = super().learn_from(groups, step)
        self.flops += sum(self._update_flops(*batch) for batch in self.batcher.latest)
        return statistics | {name: np.mean([r[name] for r in reports]) for name in reports[0]}

    def _warn_if_no_signal(self, reports: list[dict[str, float]]) -> None:
        self._recent.extend(reports)
        seen_enough = len(self._recent) >= min(SIGNAL_WINDOW, self.steps * self.examples_per_step)
        silent = [report["accuracy"] for report in self._recent if report["equal_reward_groups"]]
        if seen_enough and 2 * len(silent) > len(self._recent) and not self._has_warned:
            self._has_warned = True
            logger.warning(
                f"Warning: {len(silent)} of the last {len(self._recent)} groups give no signal, as "
                f"their rewards are all equal; {silent.count(0.0)} hold no right answer. Try a "
                "wider bgrpo.group, bgrpo.redraws or other data."
            )

    def _largest(self) -> tuple[int, Shape]:
        limit, length = self.model.prompt_format.max_shape, self.model.max_answer_length
        shape = self.batcher.shape_without_sharing(limit, length)
        return self.batcher.problems_at_once(shape, self.mesh.size), shape

    def trace_largest_step(self) -> jax.stages.Traced:
        batch = self.batcher.empty_batch(*self._largest())
        params, scores = self.state_shapes["params"], batch.answers.astype(np.float32)
        own = (jax.eval_shape(programs.no_totals, params), batch, scores, scores)
        add_gradient = partial(programs.add_gradient, self.policy, self.bgrpo)
        return devices.trace_as_pmap(add_gradient, self.mesh, (params, np.int32(0)), own)

    def trace_update(self) -> jax.stages.Traced:
        params, moments = self.state_shapes["params"], self.state_shapes["optimizer"]
        totals = jax.eval_shape(programs.no_totals, params)
        descend = partial(programs.descend, self.bgrpo)
        return devices.trace_as_pmap(descend, self.mesh, (params, moments), (totals,))

    def use_less_memory(self) -> bool:
        problems, shape = self._largest()
        self.batcher.most_positions = max(problems // 2, 1) * shape.positions
        return problems > 1

    @property
    def idle_bytes(self) -> int:
        return memory.tree_bytes([self.state_shapes[name] for name in ("optimizer", "reference")])

    def _forward_flops(self, shape: Shape) -> float:
        """For one problem and its group."""
        if shape not in self._flops:
            batch = self.batcher.empty_batch(1, shape)
            params = jax.eval_shape(lambda tree: tree, self.state_shapes["params"])
            traced = jax.make_jaxpr(self.policy.log_probabilities)(params, batch)
            self._flops[shape] = count_flops(traced)
        return self._flops[shape]

    def _update_flops(self, problems: int, shape: Shape) -> float:
        """On all devices. A gradient costs three forward passes, or four with remat."""
        passes = self.bgrpo.inner_steps * (4 if self.settings.model.remat else 3)
        passes += 1 if self.bgrpo.kl_weight else 0
        return passes * problems * self.mesh.size * self._forward_flops(shape)

    def flops_for(self, prompt: tuple[int, ...], answer_length: int) -> float:
        """An upper bound, since beams share prefixes. The search costs about one forward pass."""
        shape = self.batcher.shape_without_sharing(prompt, answer_length)
        return self._update_flops(1, shape) / self.mesh.size + self._forward_flops(shape)


def _report(group: Group) -> dict[str, Any]:
    return {
        "reward": float(group.rewards.mean()),
        "accuracy": float(group.correct.any()),
        "top_accuracy": float(group.correct[0]),
        "distinct_answers": len(set(map(tuple, group.tokens))),
        "equal_reward_groups": float(not group.has_signal),
    }
