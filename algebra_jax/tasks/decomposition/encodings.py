"""The two ways to show a decomposition problem to a model, and to spell its answer."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from algebra_jax.algebra.decomposition.composition import outer_ring
from algebra_jax.algebra.expansion import expand
from algebra_jax.algebra.polynomial import Polynomial, Ring, Term
from algebra_jax.algebra.printing import format_terms
from algebra_jax.formats.prefix import (
    DIGITS,
    OPERATORS,
    SIGNS,
    parse_prefix,
    term_tokens,
)
from algebra_jax.tasks import terms
from algebra_jax.tasks.base import PromptFormat
from algebra_jax.tasks.decomposition.generator import inner_ring
from algebra_jax.tasks.decomposition.paper_tokens import PrefixState
from algebra_jax.tasks.decomposition.problem import DecompositionProblem
from algebra_jax.tasks.grammar import FINISHED
from algebra_jax.tasks.trees import Features, stack_padded, token_features
from algebra_jax.tasks.vocabulary import Vocabulary, cut_words, join_words

NEXT, OUTER, END = "&", ";", "<end>"
Spelt = tuple[Polynomial | None, tuple[Polynomial, ...]]  # g, if it is written, and the h_i


@dataclass(frozen=True)
class Capacity:
    """The largest problem that an encoding holds, and whether its answers include g."""

    variables: int
    inner_count: int
    inner_degree: int
    outer_degree: int
    digits: int
    prompt_length: int
    with_outer: bool


@dataclass(frozen=True)
class TermEncoding:
    """One position a term of f. The answer is `h0 & h1 ... ; g`."""

    capacity: Capacity
    start = (1, False, "empty")  # inner polynomials begun, whether g has begun, the writer's state

    @cached_property
    def _reader(self) -> terms.TermReader:
        c = self.capacity
        return terms.TermReader(c.variables, c.inner_degree * c.outer_degree, c.digits)

    @cached_property
    def _inner(self) -> terms.TermWriter:
        return terms.TermWriter("a", self.capacity.variables, self.capacity.inner_degree)

    @cached_property
    def _outer(self) -> terms.TermWriter:
        return terms.TermWriter("b", self.capacity.inner_count, self.capacity.outer_degree)

    @cached_property
    def prompt_format(self) -> PromptFormat:
        sizes = (*self._reader.feature_sizes, self.capacity.inner_count)
        names = (*self._reader.feature_names, "inner polynomials")
        return PromptFormat(sizes, (self.capacity.prompt_length,), feature_names=names)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return terms.term_vocabulary([NEXT, OUTER], [self._inner, self._outer])

    def prompt_features(self, problem: DecompositionProblem) -> Features:
        allowed = min(problem.max_inner, self.capacity.inner_count)
        return self._reader.features(problem.shown_terms, extra=[allowed - 1])

    def prompt_labels(self, problem: DecompositionProblem) -> list[str]:
        ring = problem.f.ring
        return [format_terms([term], ring.names, ring.field) for term in problem.shown_terms]

    def write(self, outer: Sequence[Term], inner: Sequence[Sequence[Term]]) -> list[str]:
        words = join_words([self._inner.write(h) for h in inner], NEXT)
        return [*words, OUTER, *self._outer.write(outer)] if self.capacity.with_outer else words

    def read(self, words: Sequence[str], ring: Ring) -> Spelt:
        inner_words, *outer_words = cut_words(words, OUTER)
        inner = tuple(self._inner.read(part, ring) for part in cut_words(inner_words, NEXT))
        outer = self._outer.read(outer_words[0], outer_ring(len(inner))) if outer_words else None
        return outer, inner

    def advance(self, state: Any, word: str) -> Hashable | None:
        count, in_outer, place = state
        if word in (NEXT, OUTER, END):
            if place != "whole":
                return None
            if word == END:
                return FINISHED if in_outer == self.capacity.with_outer else None
            if word == NEXT:
                return (
                    None
                    if in_outer or count == self.capacity.inner_count
                    else (count + 1, False, "empty")
                )
            return (count, True, "empty") if self.capacity.with_outer and not in_outer else None
        if in_outer and any(self._outer.monomials.get(word, ())[count:]):
            return None
        place = (self._outer if in_outer else self._inner).advance(place, word)
        return place and (count, in_outer, place)

    word_kinds = staticmethod(terms.word_kinds)


@dataclass(frozen=True)
class PaperEncoding:
    """The paper's prefix tokens, flat or as a tree of terms. The answer is `g & h0 & h1 ...`."""

    capacity: Capacity
    as_tree: bool

    @property
    def start(self) -> Hashable:
        return (0 if self.capacity.with_outer else 1, PrefixState())  # inner polynomials begun

    @cached_property
    def prompt_format(self) -> PromptFormat:
        c = self.capacity
        factor = 4 + len(str(c.inner_degree * c.outer_degree))  # * ^ a0 P digits
        term = 3 + c.digits + factor * min(c.variables, c.inner_degree * c.outer_degree)
        shape = (c.prompt_length, term) if self.as_tree else (c.prompt_length,)
        return PromptFormat((len(self.vocabulary),), shape, uses_vocabulary=True)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        names = (
            *inner_ring(self.capacity.variables).names,
            *outer_ring(self.capacity.inner_count).names,
        )
        return Vocabulary([NEXT, *OPERATORS, *SIGNS, *DIGITS, *names])

    def _terms(self, problem: DecompositionProblem) -> list[list[str]]:
        return term_tokens(problem.shown_terms, inner_ring(len(problem.f.ring.names)).names)

    def prompt_features(self, problem: DecompositionProblem) -> Features:
        ids = [self.vocabulary.ids(term) for term in self._terms(problem)]
        if self.as_tree:
            return stack_padded([token_features(term) for term in ids])
        return token_features([token for term in ids for token in term])

    def prompt_labels(self, problem: DecompositionProblem) -> list[str]:
        return [token for term in self._terms(problem) for token in term]

    def write(self, outer: Sequence[Term], inner: Sequence[Sequence[Term]]) -> list[str]:
        def spell(written: Sequence[Term], ring: Callable[[int], Ring]) -> list[str]:
            names = ring(len(written[0][0]) if written else 0).names
            return [token for term in term_tokens(written, names) for token in term]

        first = [spell(outer, outer_ring)] if self.capacity.with_outer else []
        return join_words([*first, *(spell(h, inner_ring) for h in inner)], NEXT)

    def read(self, words: Sequence[str], ring: Ring) -> Spelt:
        formulas = [parse_prefix(" ".join(part)) for part in cut_words(words, NEXT)]
        outer = formulas.pop(0) if self.capacity.with_outer else None
        numbered = inner_ring(len(ring.names))
        inner = tuple(Polynomial(ring, expand(h, numbered).raw) for h in formulas)
        return expand(outer, outer_ring(len(inner))) if outer else None, inner

    def advance(self, state: Any, word: str) -> Hashable | None:
        count, place = state
        if word == END:
            return FINISHED if place.is_whole and count else None
        if word == NEXT:
            return (
                (count + 1, PrefixState())
                if place.is_whole and count < self.capacity.inner_count
                else None
            )
        ring = (
            inner_ring(self.capacity.variables) if count else outer_ring(self.capacity.inner_count)
        )
        place = place.advance(word, ring.names)
        return place and (count, place)

    @staticmethod
    def word_kinds(words: Sequence[str]) -> list[str]:
        """The classes of the paper's Table 5, and variables. An exponent's P is never in doubt."""

        def kind(word: str, two_before: str) -> str:
            if word in SIGNS:
                return "exponent_sign" if two_before == "^" else "sign"
            return "number" if word in DIGITS else "variable" if word[0] in "ab" else "operator"

        return [*map(kind, words, ["", "", *words])]
