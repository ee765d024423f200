"""What a verdict is made of."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

type Tone = Literal["good", "neutral", "bad", "warning"]


class Finding(NamedTuple):
    """An answer that needs no statistics, and the figures behind it."""

    tone: Tone
    answer: str
    evidence: str
    topic: str = "caution"


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What one model's record supports.

    Attributes
    ----------
    skill
        Whether its forecasts beat no-change and drift by more than luck, or for a portfolio, whether they
        rank the tickers better than drift does.
    p_value
        Clark-West, against the drift, or that of the ranking.
    tone
        Of the headline: good only for skill that an order could reach, and that still shows lately.
    outside
        The verdict on each further model.
    """

    skill: bool
    p_value: float
    headline: str
    tone: Tone = "neutral"
    findings: tuple[Finding, ...] = field(repr=False)
    outside: dict[str, Verdict] = field(default_factory=dict, repr=False)

    @property
    def text(self) -> str:
        return " ".join([self.headline, *(f"{one.answer} {one.evidence}" for one in self.findings)])

    @property
    def summary(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("skill", "p_value", "headline", "text")}

    def __str__(self) -> str:
        return self.text
