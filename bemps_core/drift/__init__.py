"""Noticing new rows that are unlike the pool, and saying so."""

from typing import NamedTuple

from bemps_core.errors import printable

FEWEST_NEW, FEWEST_POOL = 20, 50
"""The distinct rows that a comparison needs."""


class Unlike(NamedTuple):
    rows: int
    """All the new rows that have anything to read."""
    share: float
    examples: list[str]
    is_rough: bool = False
    """Whether it rests on an export's summary."""

    def warning(self, are_added: bool) -> str:
        """It quotes the examples, so a log that a server keeps must get it without them."""
        count = min(self.rows, round(float(f"{self.share * self.rows:.2g}")))
        examples = f" For example: {printable('; '.join(self.examples))}." * bool(self.examples)
        doubt = " An exported model also says this of a class that has become much more common." * self.is_rough
        return (
            f"About {count:,} of the {self.rows:,} new rows ({self.share:.0%}) are unlike the "
            f"{'earlier rows' if are_added else 'rows that the model learnt from'}.{examples}{doubt} "
            "The estimated accuracy and the promise of --min-accuracy do not cover such rows. To measure the accuracy "
            f"on the new rows, {'' if are_added else 'add them to the project with bemps add-data, and then '}"
            "label a sample of them with bemps next PROJECT --audit N --new-rows."
        )
