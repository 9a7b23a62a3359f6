"""BGRPO and its baselines: roll out, reward by exact checks on the host, update under `pmap`."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from algebra_jax.configuration.settings import BgrpoSettings, Settings
from algebra_jax.data import buckets
from algebra_jax.decoding.search import Decoded
from algebra_jax.errors import InputError, RunError, require
from algebra_jax.models import Model, Parameters
from algebra_jax.tasks.base import Task
from algebra_jax.tasks.grammar import Grammar
from algebra_jax.tasks.trees import Features
from algebra_jax.training import devices, prefix_trees
from algebra_jax.training.bgrpo_objective import Objective, Rollout
from algebra_jax.training.checkpoints import Items
from algebra_jax.training.loop import Trainer
from algebra_jax.training.predictor import Predictor
from algebra_jax.training.rewards import Group, reward_function
from algebra_jax.training.trained import parameter_shapes

TREE_NODES = 256  # on a CPU, whose cache holds no more. An accelerator takes four times as many.


class Judged(NamedTuple):
    """One problem's live answers, as tokens, with their rewards."""

    prompt: Features
    answers: list[list[int]]
    rewards: np.ndarray


def first_state(settings: BgrpoSettings, params: Parameters) -> Items:
    moments = optax.adam(settings.learning_rate).init(params)
    return {"params": params, "reference": params, "optimizer": jax.tree.leaves(moments)}


@partial(
    jax.pmap,
    axis_name=devices.AXIS,
    static_broadcasted_argnums=(0, 1),
    in_axes=(None, None, None, None, 0),
    out_axes=None,
)
def update(
    model: Model, settings: BgrpoSettings, grammar: Grammar, state: Items, rollouts: Rollout
) -> tuple[Items, dict[str, Array]]:
    """μ steps up the mean of equation 2 over every device's problems."""
    optimizer = optax.adam(settings.learning_rate)
    objective = partial(Objective, model, settings, grammar)
    problems = jax.lax.psum((rollouts.forest.homes >= 0).any(1).sum(), devices.AXIS)
    reference = jax.lax.map(lambda r: objective(r).log_probabilities(state["reference"]), rollouts)

    def inner_step(carry: Any, index: Array) -> tuple[Any, dict[str, Array]]:
        params, moments, old = carry

        def add_problem(total: Parameters, row: Any) -> tuple[Parameters, Any]:
            gradient, *others = objective(row[0]).gradient(params, row[1], row[2], index == 0)
            return jax.tree.map(jnp.add, total, gradient), others

        zeros = jax.tree.map(jnp.zeros_like, params)
        gradients, (new, statistics) = jax.lax.scan(add_problem, zeros, (rollouts, old, reference))
        sums = jax.lax.psum((gradients, jax.tree.map(jnp.sum, statistics)), devices.AXIS)
        gradients, statistics = jax.tree.map(lambda x: x / problems, sums)
        old = jnp.where(index == 0, new, old)
        updates, moments = optimizer.update(gradients, moments)
        statistics["gradient_norm"] = optax.tree.norm(gradients)
        return (optax.apply_updates(params, updates), moments, old), statistics

    moments = jax.tree.unflatten(
        jax.tree.structure(optimizer.init(state["params"])), state["optimizer"]
    )
    carry = (state["params"], moments, reference)
    (params, moments, _), statistics = jax.lax.scan(
        inner_step, carry, jnp.arange(settings.inner_steps)
    )
    changed = {"params": params, "optimizer": jax.tree.leaves(moments)}
    return changed, jax.tree.map(jnp.mean, statistics)


def pack_rollouts(
    task: Task, grammar: Grammar, groups: Sequence[Judged], shape: tuple[int, int, buckets.Shape]
) -> Rollout:
    """This host's groups as arrays [devices, rows, ...].

    `shape` is the rows on each device, the answers in a group, and the tree of a prompt.
    """
    (rows, group_size, tree), length = shape, task.max_answer_length
    nodes = TREE_NODES if jax.default_backend() == "cpu" else 4 * TREE_NODES
    size = (group_size, length, min(max(nodes, length), group_size * length))
    no_prompt = np.zeros((*[0] * len(tree), len(task.prompt_format.feature_sizes)), np.int16)
    idle = rows * jax.local_device_count() - len(groups)
    groups = [*groups, *[Judged(no_prompt, [], np.zeros(0))] * idle]
    forests = [prefix_trees.pack(g.answers, grammar, size) for g in groups]
    rollouts = Rollout(
        buckets.pad_prompts([g.prompt for g in groups], tree, len(groups)),
        jax.tree.map(lambda *parts: np.stack(parts), *forests),
        np.array([np.pad(g.rewards, (0, group_size - len(g.rewards))) for g in groups], np.float32),
    )
    return jax.tree.map(lambda x: x.reshape(-1, rows, *x.shape[1:]), rollouts)


class BgrpoTrainer(Trainer):
    higher_is_better = True

    def __init__(self, settings: Settings, model: Model, pool: Sequence[Any]) -> None:
        super().__init__()
        self.settings, self.model, self.task = settings, model, settings.task
        self.steps, self.examples_per_step = settings.bgrpo.steps, settings.bgrpo.problems
        self.selection_metric = f"beam@{settings.eval.validation_beam}"
        self.reward = reward_function(settings.bgrpo.reward)
        self.pool = []
        for problem in pool:
            try:
                self.pool.append((problem, self.task.encode_prompt(problem)))
            except InputError as error:
                self.dropped[error.cause] += 1
        require(
            len(self.pool) >= settings.bgrpo.problems,
            f"the pool has {len(self.pool)} usable problems, fewer than bgrpo.problems",
        )
        # One shape for every prompt: the longest of a step's is near the pool's longest anyway.
        self.tree = tuple(np.max([prompt.shape[:-1] for _, prompt in self.pool], axis=0).tolist())
        shapes = jax.eval_shape(self.first_state, parameter_shapes(model))
        self.state_shapes = devices.placed(shapes, devices.mesh_of(jax.devices()))

    def first_state(self, params: Parameters) -> Items:
        return first_state(self.settings.bgrpo, params)

    def start(self, state: Items, step: int) -> None:
        self.state = devices.to_host(state)

    def saved_state(self) -> Items:
        # Orbax refuses the host-local arrays that pmap returns.
        return devices.from_host(devices.to_host(self.state), self.state_shapes)

    def step(self, step: int) -> dict[str, Any]:
        settings, hosts = self.settings.bgrpo, jax.process_count()
        rng = np.random.default_rng([self.settings.seed, step])
        own = slice(jax.process_index(), None, hosts)
        chosen = [
            self.pool[i] for i in rng.choice(len(self.pool), settings.problems, replace=False)[own]
        ]
        prompts = [prompt for _, prompt in chosen]
        predictor = Predictor(
            self.model, self.state["params"], self.task, self.settings.eval.grammar
        )
        if settings.rollout == "beam":
            decoded = predictor.beam_search(prompts, settings.group, settings.temperature)
        else:
            seeds = rng.integers(2**32, size=settings.problems)[own].tolist()
            decoded = predictor.sample(prompts, settings.group, seeds, settings.temperature)
        results = [
            self._judge(problem, prompt, answers)
            for (problem, prompt), answers in zip(chosen, decoded, strict=True)
        ]
        rows = -(-settings.problems // hosts // jax.local_device_count())
        groups, shape = [group for group, _ in results], (rows, settings.group, self.tree)
        rollouts = pack_rollouts(self.task, predictor.grammar, groups, shape)
        changed, statistics = update(self.model, settings, predictor.grammar, self.state, rollouts)
        self.state |= changed if hosts == 1 else devices.to_host(changed)
        reports = [
            report for share in devices.gather_json([r for _, r in results]) for report in share
        ]
        return statistics | {
            name: np.mean([report[name] for report in reports]) for name in reports[0]
        }

    def _judge(
        self, problem: Any, prompt: Features, decoded: Decoded
    ) -> tuple[Judged, dict[str, float]]:
        order = np.argsort(-decoded.scores, kind="stable")
        tokens = Decoded(decoded.tokens[order], decoded.scores[order]).answers()
        if not tokens:
            raise RunError("the model's probabilities are not finite; the last checkpoint is kept")
        answers = [self.task.decode(problem, answer) for answer in tokens]
        correct = np.array([a is not None and self.task.check(problem, a) for a in answers])
        group = Group(problem, answers, correct, np.arange(1, len(answers) + 1))
        rewards = np.asarray(self.reward(group, self.settings.bgrpo), float)
        require(
            rewards.shape == correct.shape, "bgrpo.reward must return one number for each answer"
        )
        report = {
            "reward": float(rewards.mean()),
            "accuracy": float(correct.any()),
            "top_accuracy": float(correct[0]),
            "distinct_answers": len(set(map(tuple, tokens))),
            "equal_reward_groups": float((rewards == rewards[0]).all()),
        }
        return Judged(prompt, tokens, rewards), report
