"""The interface between algebra and everything else."""

import abc
import inspect
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar, get_args

import numpy as np
from jaxtyping import Bool, Int

from algebra_jax.algebra.polynomial import Polynomial
from algebra_jax.errors import InputError, UnrepresentableError, require, warn_once
from algebra_jax.tasks.grammar import Grammar
from algebra_jax.tasks.trees import INDEX, Features
from algebra_jax.tasks.vocabulary import END, Vocabulary

Problem = TypeVar("Problem")
Answer = TypeVar("Answer")
Objective = Literal["quality", "cost"]


@dataclass(frozen=True)
class PromptFormat:
    """What a model must know about prompts.

    Attributes:
        feature_sizes: How many values each feature of a leaf takes.
        max_shape: The largest tree, root first. A flat prompt has one axis.
        uses_vocabulary: Whether the one feature is a token of the answers' vocabulary.
        ragged: Whether the root's children differ so much in length that packing them pays.
        coordinates: The features that place a leaf on a lattice, such as a term's exponents.
        feature_names: What each feature stands for, so that fine-tuning can match their embeddings.
    """

    feature_sizes: tuple[int, ...]
    max_shape: tuple[int, ...]
    uses_vocabulary: bool = False
    ragged: bool = False
    coordinates: tuple[int, ...] = ()
    feature_names: tuple[str, ...] = ()


class Prompt(NamedTuple):
    """A batch of prompts, as NumPy or JAX arrays."""

    features: Int[Any, "batch *tree features"]
    mask: Bool[Any, "batch *tree"]
    # If the tree is packed, each node's place on the first two axes of the tree that it came from.
    places: Int[Any, "batch rows places 2"] | None = None


class Example(NamedTuple):
    prompt: Features
    answer: Int[np.ndarray, " length"]  # ends with END


@dataclass(frozen=True)
class Task(abc.ABC, Generic[Problem, Answer]):
    """Samples, encodes, decodes and checks problems.

    A task is a frozen dataclass, and its fields are the `task` section of a config. A problem is
    any picklable value, and carries its label if it has one.

    A *graded* task also defines `quality(problem, answer)`, which is better when higher, or
    `cost(problem, answer)`, which is better when lower. Only answers that pass `check` are graded.
    """

    max_answer_length: int = 128

    # Upper bounds on fields in a config's `:smoke` variant.
    smoke_caps: ClassVar[Mapping[str, float]] = {}
    # Fields that add features to the prompt. Fine-tuning a shipped model turns on its own.
    input_switches: ClassVar[tuple[str, ...]] = ()
    # Fields that `fitted_to` fills in from the training file.
    fitted_fields: ClassVar[tuple[str, ...]] = ()
    # Whether `check` is slow, and so is run in the workers and remembered. Grading always is.
    costly_checks: ClassVar[bool] = False
    # The grade that a problem with no right answer gets in a mean. By default that is a quality of
    # 0, while a mean cost leaves such problems out.
    failure_grade: ClassVar[float | None] = None
    # What `quality` or `cost` takes. It may leave out any after the first two.
    grading_arguments: ClassVar[tuple[str, ...]] = ("problem", "answer")
    # False if problems come only from files. Those that test a model must then have labels.
    generates: ClassVar[bool] = True
    # Whether a tab parts a line's question from its answer
    has_tabbed_lines: ClassVar[bool] = False

    @abc.abstractmethod
    def sample(self, rng: random.Random) -> Problem:
        """Draws a problem, using no randomness but `rng`."""

    def labelled(self, problem: Problem) -> Problem:
        """Adds a label that is too costly for `sample`. An InputError drops the problem."""
        return problem

    @abc.abstractmethod
    def content(self, problem: Problem) -> str:
        """Text that equal questions share, whatever their labels. It decides the split."""

    @property
    @abc.abstractmethod
    def prompt_format(self) -> PromptFormat: ...

    @property
    @abc.abstractmethod
    def vocabulary(self) -> Vocabulary: ...

    @cached_property
    def grammar(self) -> Grammar:
        return Grammar.unconstrained(self.vocabulary)

    @abc.abstractmethod
    def prompt_features(self, problem: Problem) -> Features:
        """Integers [*tree, features], with -1 where the tree has no leaf."""

    @abc.abstractmethod
    def label_words(self, problem: Problem) -> list[str] | None:
        """The answer to train on, or None if the problem has no label."""

    @abc.abstractmethod
    def read_answer(self, problem: Problem, words: Sequence[str]) -> Answer:
        """The answer spelt by words that the grammar accepts. May raise InputError."""

    @abc.abstractmethod
    def check(self, problem: Problem, answer: Answer) -> bool:
        """Whether the answer is right, by exact algebra."""

    def can_check(self, problem: Problem) -> bool:
        """False if only a label could tell a right answer, and the problem has none."""
        return True

    def judge(
        self, problem: Problem, beam: Sequence[Sequence[int]]
    ) -> tuple[list[Answer | None], list[bool]]:
        """The answer that each row of tokens spells, and whether it is right."""
        answers = [self.decode(problem, tokens) for tokens in beam]
        return answers, [a is not None and bool(self.check(problem, a)) for a in answers]

    @cached_property
    def objective(self) -> Objective | None:
        return objective_of(type(self))

    def grade(self, problem: Problem, answer: Answer) -> float:
        """The quality or the cost of an answer that has passed `check`."""
        return float(getattr(self, str(self.objective))(problem, answer))

    def fitted_to(self, path: str) -> "Task":
        """This task, with its `fitted_fields` set from the training file at `path`."""
        return self

    def departures(self, answer: Answer) -> int:
        """In how many ways an answer differs from its canonical form, for `bgrpo.tie_break`."""
        return 0

    def relabelled(self, problem: Problem, answers: Sequence[Answer | None]) -> Problem | None:
        """The problem with a label that exact algebra makes from these answers, if it can."""
        return None

    def candidate_words(self, problem: Problem, answer: Any) -> list[str]:
        """The words of an `answer_record`, just as it is written, right or wrong."""
        raise InputError("this task scores an answer by its tokens, in one string")

    @abc.abstractmethod
    def to_record(self, problem: Problem) -> dict[str, Any]:
        """The problem and its label as JSON."""

    @abc.abstractmethod
    def from_record(self, record: Mapping[str, Any]) -> Problem: ...

    def from_line(self, text: str) -> Problem:
        """A problem from one line of a file that is not JSON Lines."""
        raise InputError("expected a JSON object")

    def check_file_name(self, path: str) -> None:
        """Raises if a file's name shows that its problems are for another setting."""

    def label_polynomials(self, problem: Problem) -> Sequence[Polynomial]:
        """The label, for the datasets of other projects."""
        raise UnrepresentableError("this task's answers are not lists of polynomials")

    def to_line(self, problem: Problem) -> str:
        """A problem and its label as one line of tokens."""
        raise UnrepresentableError("this task has no token lines")

    def answer_record(self, answer: Answer) -> Any:
        return str(answer)

    def metrics(self, problem: Problem, answers: Sequence[Answer | None]) -> dict[str, float]:
        """Figures besides accuracy for a beam's answers, best first. Evaluation averages each."""
        return {}

    def baselines(self) -> dict[str, Callable[[Problem, float], Answer | None]]:
        """Solvers without a model, by name. Each takes a problem and a time limit in seconds."""
        return {}

    def word_kinds(self, words: Sequence[str]) -> list[str]:
        """The class of each word of an answer, for statistics by token type."""
        return ["token"] * len(words)

    def prompt_labels(self, problem: Problem) -> list[str]:
        """A label for each leaf of the prompt, in order, for attention maps."""
        features = self.prompt_features(problem)
        leaves = features[features[..., 0] >= 0]
        if self.prompt_format.uses_vocabulary:
            return self.vocabulary.spell(leaves[:, 0])
        return [str(index) for index in range(len(leaves))]

    def polynomials(self, problem: Problem) -> Sequence[Polynomial]:
        """The question's polynomials, for dataset statistics."""
        return ()

    def term_lengths(self, problem: Problem) -> list[int]:
        """If a term takes several leaves of the prompt, how many each takes. For monomial heads."""
        return []

    def encode_prompt(self, problem: Problem) -> Features:
        features = np.asarray(self.prompt_features(problem))
        for size, limit in zip(features.shape, self.prompt_format.max_shape, strict=False):
            if size > limit:
                shape = "×".join(map(str, self.prompt_format.max_shape))
                raise UnrepresentableError(f"the prompt is larger than the model's limit, {shape}")
        return features

    def check_writable(self, problem: Problem) -> None:
        """Raises UnrepresentableError if the model is sure to lack the words for a right answer."""

    def encode(self, problem: Problem) -> Example:
        """A training example. Nothing is ever cut to fit: what is too long raises."""
        prompt, words = self.encode_prompt(problem), self.label_words(problem)
        if words is None:
            raise InputError("the problem has no answer to train on")
        if len(words) >= self.max_answer_length:
            raise UnrepresentableError(
                f"the answer is longer than task.max_answer_length, {self.max_answer_length}"
            )
        return Example(prompt, np.array([*self.vocabulary.ids(words), END], INDEX))

    def decode(self, problem: Problem, tokens: Sequence[int]) -> Answer | None:
        """The answer that a model's tokens spell, or None if they spell none."""
        tokens = list(tokens)
        if END not in tokens or self.grammar.state_after(tokens[: tokens.index(END) + 1]) is None:
            return None
        try:
            return self.read_answer(problem, self.vocabulary.spell(tokens))
        except InputError:
            return None


def objective_of(kind: type[Task]) -> Objective | None:
    """Which grading method a task defines, if any."""
    found = []
    for name in get_args(Objective):
        if not inspect.isfunction(method := getattr(kind, name, None)):
            continue
        if 2 <= len(inspect.signature(method).parameters) - 1 <= len(kind.grading_arguments):
            found.append(name)
        else:  # It may be a helper of the user's own.
            wanted = ", ".join(kind.grading_arguments)
            warn_once(f"{kind.__name__}.{name} grades nothing, since it does not take ({wanted})")
    require(len(found) < 2, f"{kind.__name__} may define quality or cost, but not both")
    return found[0] if found else None
