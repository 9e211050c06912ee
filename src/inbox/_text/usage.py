"""Time, tokens and money as text."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def duration(seconds: float) -> str:
    """The time in its two largest units."""
    if 0 < seconds < 1:
        return "<1s"
    whole = round(seconds)
    parts = [(whole // 86400, "d"), (whole // 3600 % 24, "h"), (whole // 60 % 60, "m"), (whole % 60, "s")]
    first = next((at for at, (amount, _) in enumerate(parts) if amount), 3)
    return " ".join(f"{amount}{unit}" for amount, unit in parts[first : first + 2] if amount) or "0s"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def tokens(usage: dict[str, Any]) -> int:
    """Input plus output, which is what a budget counts."""
    return int((usage["input_tokens"] or 0) + (usage["output_tokens"] or 0))


def usage_text(usage: dict[str, Any]) -> str:
    """Such as "2m 5s, 12,400 tokens, $0.31", without what nobody reported."""
    parts = [duration(usage["seconds"])]
    if usage["input_tokens"] is not None or usage["output_tokens"] is not None:
        parts.append(f"{tokens(usage):,} tokens")
    if usage["cost_usd"] is not None:
        parts.append(dollars(usage["cost_usd"]))
    return ", ".join(parts)
