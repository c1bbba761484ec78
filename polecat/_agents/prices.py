"""What tokens cost at list prices, by the table that ships inside genai-prices.

The library fetches nothing unless it is asked to update that table, and gt never asks.
"""

from dataclasses import dataclass
from functools import cache

from genai_prices import Usage, calc_price

from polecat._agents.interface import Tokens

# Prices rise for a request with a very long context, and a total would pass for one such request.
_SMALL_REQUEST = 1000


@dataclass(frozen=True)
class Estimate:
    usd: float | None
    """None if there are tokens, and none of them has a price."""
    unpriced_tokens: int
    unpriced_models: list[str]
    """It lacks the models that their CLI did not name."""


def estimate(tokens: Tokens) -> Estimate:
    usd, priced, unknown = 0.0, 0, []
    for model, counts in sorted(tokens.models.items()):
        if rates := _rates(model):
            usd += sum(rate * count for rate, count in zip(rates, counts, strict=True))
            priced += sum(counts)
        else:
            unknown.append(model)
    unpriced = tokens.total - priced
    return Estimate(None if unpriced and not priced else round(usd, 6), unpriced, unknown)


@cache
def _rates(model: str) -> tuple[float, ...] | None:
    """Return the dollars for one token of each kind, in the order of `Tokens.counts`."""
    size = _SMALL_REQUEST
    kinds = (
        Usage(input_tokens=size),
        Usage(input_tokens=0, output_tokens=size),
        # The library counts cached tokens as a part of the input.
        Usage(input_tokens=size, cache_read_tokens=size),
        Usage(input_tokens=size, cache_write_tokens=size),
    )
    try:
        rates = tuple(float(calc_price(usage, model).total_price) / size for usage in kinds)
    except LookupError:
        return None
    return rates if any(rates) else None  # It lists some models with no price.
