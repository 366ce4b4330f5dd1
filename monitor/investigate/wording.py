"""Figures in sentences."""

from typing import SupportsFloat


def figure(ratio: SupportsFloat | None, digits: int = 2) -> str:
    return "n/a" if ratio is None or ratio != ratio else f"{float(ratio):.{digits}f}"


def quantity(number: SupportsFloat) -> str:
    """Whole, unless it is so small that the fraction matters."""
    value = float(number)
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"


def value_name(value: str) -> str:
    return value or "(empty)"
