from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest
from flax import traverse_util

from algebra_jax.data import buckets
from algebra_jax.data.buckets import Batch, enlarge
from algebra_jax.hardware import tuning
from algebra_jax.models import parameter_shapes
from algebra_jax.tasks.vocabulary import START
from algebra_jax.training.supervised import answer_loss
from tests.support import samples
from tests.toys import SYSTEMS, TASKS, full_logits, padded, prompts_of, toy

MODELS = [
    *((name, {}) for name in TASKS),
    ("hatsolver", {"memory": "pooled", "positions": "concat"}),
]


def answers_of(task, *shape):
    return np.random.default_rng(1).integers(3, len(task.vocabulary), shape, np.int32)


@pytest.mark.parametrize(("name", "fields"), MODELS)
def test_cached_logits_equal_a_full_pass_whatever_the_padding_and_neighbours(name, fields):
    task, model, params = toy(name, **fields)
    prompts, answers = prompts_of(task, 2), answers_of(task, 2, 3, 5)
    apply = partial(model.apply, {"params": params})
    memory = jax.jit(partial(apply, method="encode"))(padded(prompts, extra=2))
    step, cache = jax.jit(partial(apply, method="step")), model.empty_cache(2, 3, 30)
    order = np.random.default_rng(0).permutation(90).reshape(30, 3)  # Any slot may come next.
    visible, last, steps = np.zeros((2, 3, 90), bool), np.full((2, 3), START), []
    for position in range(5):
        visible = visible | (order[position, :, None] == np.arange(90))
        logits, cache = step(memory, cache, last, position, order[[position] * 2], visible)
        last = answers[..., position]
        steps.append(logits[1])
    alone = full_logits(model, params, padded(prompts[1:] * 3), answers[1])
    np.testing.assert_allclose(np.stack(steps, 1), alone, atol=1e-4)


@pytest.mark.parametrize("name", ["decoder_only", "hatsolver"])
@pytest.mark.slow
def test_rematerialisation_fused_attention_and_bfloat16_keep_the_gradient(name):
    def gradient(**fields):
        task, model, params = toy(name, decoder_layers=1, **fields)
        batch = Batch(padded(prompts_of(task, 2)), answers_of(task, 2, 5))
        found = jax.jit(jax.grad(lambda p: answer_loss(model, p, batch)[0]))(params)
        return np.concatenate([np.ravel(x) for x in jax.tree.leaves(found)])

    plain = gradient()
    np.testing.assert_allclose(gradient(remat=True, fused_attention=True), plain, atol=1e-4)
    assert 0 < np.linalg.norm(gradient(dtype="bfloat16") - plain) < 0.05 * np.linalg.norm(plain)


@pytest.mark.parametrize("name", ["decoder_only", "hatsolver"])
def test_bfloat16_keeps_activations_in_half_precision_and_the_rest_in_full(name):
    task, model, params = toy(name, dtype="bfloat16")
    batch = Batch(padded(prompts_of(task, 2)), answers_of(task, 2, 5))
    logits, kept = jax.eval_shape(
        lambda: model.apply({"params": params}, *batch, capture_intermediates=True)
    )
    outputs = traverse_util.flatten_dict(kept["intermediates"], sep="/")
    types = {path: str(jax.tree.leaves(x)[0].dtype) for path, x in outputs.items()}
    assert {types[p] for p in types if p.endswith(("mlp/__call__", "up/__call__"))} == {"bfloat16"}
    assert {types[p] for p in types if p.endswith("norm/__call__")} == {"float32"}
    assert {logits.dtype, *(x.dtype for x in jax.tree.leaves(parameter_shapes(model)))} == {
        np.dtype("float32")
    }


@pytest.mark.parametrize("name", ["decoder_only", "encoder_decoder", "hatsolver"])
def test_in_training_the_fused_kernel_gets_flags_and_no_dense_mask(name, monkeypatch):
    kernel, masks = jax.nn.dot_product_attention, set()

    def noting(*arrays, implementation, **masking):
        masks.update(masking)
        return kernel(*arrays, **masking)

    task, model, params = toy(name, fused_attention=True)
    monkeypatch.setattr(jax.nn, "dot_product_attention", noting)
    batch = Batch(padded(prompts_of(task, 2)), answers_of(task, 2, 5))
    jax.eval_shape(lambda: answer_loss(model, params, batch))
    assert masks == {"is_causal"} | (set() if name == "decoder_only" else {"key_value_seq_lengths"})


@pytest.mark.parametrize(("name", "layers"), [("hatsolver", 1), ("decoder_only", 2)])
def test_skipping_masked_keys_keeps_the_loss_and_the_gradient(name, layers, monkeypatch):
    task, model, params = toy(name, decoder_layers=layers)
    batch = Batch(padded(prompts_of(task, 2), extra=3), answers_of(task, 2, 5))
    batch = enlarge(batch, (*batch.prompt.mask.shape[1:], 5), 3)  # An empty row fills a device.

    def measure():
        loss = jax.value_and_grad(lambda p: answer_loss(model, p, batch)[0])
        return np.concatenate([np.ravel(x) for x in jax.tree.leaves(jax.jit(loss)(params))])

    plain = measure()
    small = {"memory_block": 2, "many_queries": 1, "many_keys": 1, "least_band": 2}
    monkeypatch.setattr(tuning, "CPU", replace(tuning.CPU, **small, attention_scores=500))
    assert 2 < max(map(np.sum, batch.prompt.mask)) < batch.prompt.mask[0].size - 2
    skipping = measure()
    assert not np.array_equal(skipping, plain), "the other path must run"
    np.testing.assert_allclose(skipping, plain, atol=1e-4)


@pytest.mark.parametrize(
    ("task", "fields"),
    [
        (TASKS["hatsolver"], {"top_down": "addition", "pooling": "first"}),
        (SYSTEMS, {"relative_positions": True}),
        (SYSTEMS, {"pooling": "max"}),
        (SYSTEMS, {"pooling": "max", "memory": "pooled"}),
        (SYSTEMS, {"memory": "pooled", "fused_attention": True}),
    ],
)
def test_packing_keeps_the_loss_and_the_gradient(task, fields, monkeypatch):
    task, model, params = toy(
        "hatsolver", task=replace(task, variables=4), length=200, decoder_layers=1, **fields
    )
    examples = [e._replace(answer=e.answer[:5]) for e in map(task.encode, samples(task, 2))]
    monkeypatch.setattr(tuning, "CPU", replace(tuning.CPU, sparse_length=1, sparse_block=8))

    def measure(rows):
        shape = np.max([buckets.shape_of(example, rows) for example in examples], axis=0)
        batch = buckets.pad_examples(examples, tuple(shape.tolist()), 3, rows > 0)
        loss = jax.value_and_grad(lambda p: answer_loss(model, p, batch)[0])
        return np.concatenate([np.ravel(x) for x in jax.tree.leaves(jax.jit(loss)(params))])

    np.testing.assert_allclose(measure(2), measure(0), atol=2e-3, rtol=1e-3)


def test_the_loss_counts_answer_tokens_alone_and_dropout_needs_a_key():
    task, model, params = toy("encoder_decoder", dropout=0.5, decoder_layers=1)
    batch = Batch(padded(prompts_of(task, 2)), answers_of(task, 2, 5) * (np.arange(5) < [[2], [5]]))
    scored = np.asarray(jax.nn.log_softmax(full_logits(model, params, *batch)))
    expected = -sum(scored[place][token] for place, token in np.ndenumerate(batch.answers) if token)
    loss = jax.jit(lambda key: answer_loss(model, params, batch, key)[0])
    assert loss(None) == pytest.approx(expected, rel=1e-5)
    assert loss(jax.random.key(0)) != pytest.approx(expected, rel=1e-3)


def test_remat_saves_memory_and_keeps_dropouts_masks():
    def measure(remat):
        task, model, params = toy("decoder_only", decoder_layers=3, dropout=0.1, remat=remat)
        batch = Batch(padded(prompts_of(task, 4), extra=30), answers_of(task, 4, 5))
        gradient = jax.grad(lambda p, batch: answer_loss(model, p, batch, jax.random.key(0))[0])
        program = jax.jit(gradient).lower(params, batch).compile()
        return program.memory_analysis().temp_size_in_bytes, program(params, batch)["tokens"][
            "embedding"
        ]

    (plain, expected), (saving, found) = map(measure, (False, True))
    assert saving < 0.75 * plain
    np.testing.assert_allclose(found, expected, atol=1e-4)
