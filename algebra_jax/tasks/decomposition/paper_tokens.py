"""The grammar of the paper's prefix tokens, in the form in which labels are written."""

from collections.abc import Collection
from typing import NamedTuple

from algebra_jax.formats.prefix import DIGITS, SIGNS


class PrefixState(NamedTuple):
    """Sums and products nest to the right, so two flags replace a stack.

    Attributes:
        expects: What comes next.
        more_terms: A "+" came before this term.
        more_factors: A "*" came before this factor.
    """

    expects: str = "term"
    more_terms: bool = False
    more_factors: bool = False

    @property
    def is_whole(self) -> bool:
        return self.expects in ("digits", "done") and not (self.more_terms or self.more_factors)

    def advance(self, word: str, variables: Collection[str]) -> "PrefixState | None":
        match self.expects:
            case "term" if word == "+":
                return PrefixState("factor", True)
            case "term" | "factor" if word == "*":
                return PrefixState("operand", self.more_terms, True)
            case "term" | "factor" | "operand":
                following = "digit" if word in SIGNS else "base" if word == "^" else None
                following = "done" if word in variables else following
                return self._replace(expects=following) if following else None
            case "base" if word in variables:
                return self._replace(expects="exponent")
            case "exponent" if word == "P":
                return self._replace(expects="digit")
            case "digit" | "digits" if word in DIGITS:
                return self._replace(expects="digits")
            case "digits" | "done" if self.more_factors:
                return PrefixState("factor", self.more_terms).advance(word, variables)
            case "digits" | "done" if self.more_terms:
                return PrefixState().advance(word, variables)
        return None
