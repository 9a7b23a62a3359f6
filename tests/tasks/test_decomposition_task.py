import random
import statistics
from dataclasses import replace

import numpy as np
import pytest
import sympy

from algebra_jax import DecompositionTask
from algebra_jax.algebra.decomposition.composition import Composition
from algebra_jax.errors import ConfigError, InputError, UnrepresentableError
from algebra_jax.tasks.terms import coefficient_features, coefficient_words
from algebra_jax.tasks.vocabulary import END
from tests.support import oracle, oracle_composed, poly, samples

ROOMY = DecompositionTask(max_prompt_length=5000, max_answer_length=400, max_digits=12)
FAMILIES = {
    "paper": {},
    "sparse": {"family": "sparse", "inner_degree": (2, 3), "outer_variables": (1, 2)},
    "dense": {"family": "dense", "inner_variables": (1,), "outer_variables": (1,)},
    "invariant": {
        "family": "invariant",
        "inner_variables": (6,),
        "inner_degree": (2,),
        "outer_variables": (1,),
        "outer_degree": (2,),
    },
    "split": {"split_share": 1.0},
}


@pytest.mark.parametrize("family", FAMILIES)
def test_samples_expand_under_sympy_and_survive_files(family):
    task = replace(ROOMY, **FAMILIES[family])
    for problem in samples(task, 8):
        record = task.to_record(problem)
        assert oracle_composed(record["outer"], record["inner"]).expand() == oracle(record["f"])
        for copy in (task.from_record(record), task.from_line(task.to_line(problem))):
            assert str(copy.f) == str(problem.f)
            assert np.array_equal(task.encode(copy).answer, task.encode(problem).answer)
            assert len(task.encode_prompt(copy)) == len(problem.shown_terms)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("encoding", ["terms", "paper"])
@pytest.mark.parametrize(
    ("labels", "answer"),
    [("raw", "full"), ("canonical", "full"), ("raw", "inner"), ("canonical", "inner")],
)
def test_every_label_passes_the_check(family, encoding, labels, answer):
    task = replace(ROOMY, **FAMILIES[family], encoding=encoding, labels=labels, answer=answer)
    for problem in samples(task, 20):
        prompt, tokens = task.encode(problem)
        assert (prompt < task.prompt_format.feature_sizes).all()
        assert len(task.prompt_labels(problem)) == len(prompt)
        assert task.check(problem, task.decode(problem, tokens))


def test_the_distribution_is_the_authors():
    problems = samples(DecompositionTask(), 3000)
    assert 10.8 <= statistics.mean(len(p.f) for p in problems) <= 11.4
    assert statistics.mean(len(p.label.outer) == 3 for p in problems) == pytest.approx(
        0.75, abs=0.03
    )


def test_coefficients_come_from_the_union_of_ranges():
    problems = samples(DecompositionTask(outer_coefficients=((-10, -6), (6, 10))), 100)
    drawn = {c for problem in problems for _, c in problem.label.outer.terms()}
    assert drawn == {*range(-10, -5), *range(6, 11)}


def test_an_invariant_is_unchanged_by_a_rotation():
    rotation = sympy.Matrix([[2, -1, 2], [2, 2, -1], [-1, 2, 2]]) / 3
    before = sympy.Matrix(2, 3, sympy.symbols("a:6"))
    for problem in samples(replace(ROOMY, **FAMILIES["invariant"]), 5):
        h = oracle(problem.label.inner[0])
        assert h.xreplace(dict(zip(before, before * rotation, strict=True))).expand() == h


@pytest.mark.parametrize("encoding", ["terms", "paper"])
def test_any_walk_through_the_grammar_is_a_readable_answer(encoding):
    task, rng = DecompositionTask(encoding=encoding, max_answer_length=24), random.Random(0)
    [problem], grammar = samples(task, 1), task.grammar
    for _ in range(100):
        tokens, state = [], 0
        while END not in tokens:
            tokens.append(
                rng.choice(np.flatnonzero(grammar.tokens_needed[state] <= 24 - len(tokens)))
            )
            state = grammar.transitions[state, tokens[-1]]
        assert len(tokens) <= 24
        # The paper's tokens can spell a huge power, or name an inner polynomial that never comes.
        assert task.decode(problem, tokens) or encoding == "paper"
        assert task.decode(problem, tokens[:-1]) is None


def test_the_trivial_answer_earns_nothing():
    [problem] = samples(ROOMY, 1)
    assert not ROOMY.check(problem, Composition(poly("b0"), (problem.f,)))
    assert not ROOMY.check(replace(problem, label=None), Composition(poly("b0"), (problem.f,)))


def test_coefficients_are_described_and_never_looked_up():
    assert coefficient_features(-84, 3) == (1, 5, 9, 0, 2, 1, 0, 1, 0)
    assert coefficient_words(-84) == ("7", "-12")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("w*x*y*z", "4 variables"),
        ("x^10", "degrees up to 9"),
        ("x/2", "fractions"),
        ("10^9*x", "8 digits"),
        ("0", "zero"),
    ],
)
def test_what_the_model_cannot_read_is_named(text, cause):
    with pytest.raises(UnrepresentableError, match=cause):
        DecompositionTask().encode_prompt(DecompositionTask().from_line(text))


@pytest.mark.parametrize("encoding", ["terms", "paper"])
def test_a_label_does_not_change_the_prompt(encoding):
    task, question = replace(ROOMY, encoding=encoding), {"f": "y^9 + 2z^9", "max_inner": 3}
    labelled = task.from_record(question | {"inner": ["y^3", "z^3", "x^3"]})
    prompt, answer = task.encode(labelled)
    assert np.array_equal(prompt, task.encode_prompt(task.from_record(question)))
    assert task.check(labelled, task.decode(labelled, answer.tolist()))


def test_a_wrong_label_in_a_file_is_refused():
    with pytest.raises(InputError, match="does not expand"):
        ROOMY.from_record({"f": "x^4", "outer": "b0^2", "inner": ["x^2 + 1"]})


@pytest.mark.parametrize(
    "fields", [{"inner_coefficients": ((0, 0),)}, {"inner_degree": ()}, {"levels": 2}]
)
def test_impossible_settings_name_their_field(fields):
    with pytest.raises(ConfigError, match=next(iter(fields))):
        DecompositionTask(**fields)


FIGURE_8 = {"family": "separate", "inner_degree": (1, 2, 3), "outer_degree": (1, 2, 3)}


def test_the_separate_family_gives_each_inner_polynomial_one_variable():
    problems = samples(DecompositionTask(**FIGURE_8), 300)
    for problem in problems[:40]:
        assert oracle_composed(problem.label.outer, problem.label.inner).expand() == oracle(
            problem.f
        )
    assert {tuple(h.support for h in p.label.inner) for p in problems} == {((0,), (1,), (2,))}
    assert {len(p.label.outer) for p in problems} == {1, 2, 3}
    for degree in (1, 2, 3):
        assert 75 < sum(p.label.outer.degree == degree for p in problems) < 125
        assert 75 < sum(p.label.inner[1].degree == degree for p in problems) < 125


def test_losing_signs_keeps_only_those_that_the_authors_writer_keeps():
    kept, lost = (samples(DecompositionTask(**FIGURE_8, lose_signs=x), 1000) for x in (False, True))
    for before, after in zip(kept[:100], lost, strict=False):
        assert before.label.inner == after.label.inner
        for f, written in ((before.f, after.f), (before.label.outer, after.label.outer)):
            expected = [(m, c if c == -1 or sum(m) == m[0] else abs(c)) for m, c in f.terms()]
            assert written.terms() == expected
    assert 0.14 < sum(p.label.expand() == p.f for p in lost) / 1000 < 0.21


def test_figure8_writes_its_labels_valid_or_not(cli):
    records = cli("generate", "--config=figure8", "--count=30").records
    valid = {oracle_composed(r["outer"], r["inner"]).expand() == oracle(r["f"]) for r in records}
    assert valid == {True, False}
