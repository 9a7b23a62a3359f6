"""One attention layer's cost against the size of a system (the Gröbner paper's section 3.3)."""

from algebra_jax.analysis.display import Analysis, new_figure
from algebra_jax.models.cost import attention_cost


def attention_costs(width: int = 256, terms: int = 100, variables: int = 13) -> Analysis:
    """Multiply-adds for flat attention, HATSolver-2 and HATSolver-3, as equations are added."""
    tokens, counts = variables + 2, [1, 2, 4, 8, 16, 32, 64]
    rows = [
        {
            "equations": count,
            "tokens": count * terms * tokens,
            "flat": attention_cost([count * terms * tokens], width),
            "HATSolver-2": attention_cost([count * terms, tokens], width),
            "HATSolver-3": attention_cost([count, terms, tokens], width),
        }
        for count in counts
    ]
    figure, [[axes]] = new_figure(6, 3.8)
    for name in ("flat", "HATSolver-2", "HATSolver-3"):
        axes.loglog([row["tokens"] for row in rows], [row[name] for row in rows], ".-", label=name)
    axes.set(
        xlabel="tokens",
        ylabel="multiply-adds in a layer",
        title=f"Width {width}, {terms} terms an equation",
    )
    axes.legend()
    return Analysis(rows, figure)
