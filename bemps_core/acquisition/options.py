"""The strategies' settings."""

from dataclasses import dataclass

from bemps_core.errors import UserError


@dataclass(frozen=True)
class Options:
    top_fraction: float = 0.5
    """The share of the candidates that Algorithm 3 clusters, T."""
    estimation_size: int = 600
    """The rows in the estimation pool, |X|."""
    score_alpha: float = 0.1
    score_beta: float = 3.0
    """α and β of `core-beta`'s scoring rule."""
    dmbal_factor: float = 5.0
    """`dmbal` clusters this many times the batch size, β."""
    prior_variance: float = 20.0
    """The linear head's inverse regularisation, C."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value > 0:
                raise UserError(f"{name} must be above 0, not {value}.")
        if self.top_fraction > 1:
            raise UserError(f"top_fraction must be at most 1, not {self.top_fraction}.")
