"""Picks the names that an answer shows: those that a wrong one was probably meant to be, or the first of many."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import Any

LIMIT = 5
LISTED = 10
MAX_COMPARED = 2000


def near(wrong: str, names: Iterable[str]) -> list[str]:
    wanted = wrong.lower()[:200]
    by_lower = {name.lower(): name for name in names if not name.startswith("__")}
    candidates = list(by_lower)
    if len(candidates) > MAX_COMPARED:  # difflib is slow, so it gets those that share the most letter pairs
        pairs = [wanted[at : at + 2] for at in range(len(wanted) - 1)]
        candidates.sort(key=lambda name: -sum(pair in name for pair in pairs))
        del candidates[MAX_COMPARED // 10 :]
    alike = difflib.get_close_matches(wanted, candidates, LIMIT)
    holding = sorted((name for name in candidates if wanted in name), key=len)
    return [by_lower[name] for name in dict.fromkeys(alike[:3] + holding + alike)][:LIMIT]


def counted(names: Iterable[str]) -> dict[str, Any]:
    """Stands in for a list of names that may be long."""
    ordered = sorted(names)
    return {"count": len(ordered), "names": ordered[:LISTED]}
