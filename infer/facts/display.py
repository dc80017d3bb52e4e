"""How facts show themselves at a prompt or in a notebook."""

from __future__ import annotations

MAX_SHOWN = 200


def shortened(text: str) -> str:
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]} ..."


class ShownAsText:
    """Its `repr` is its class and its text, cut short if it lists many elements."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {shortened(str(self))}>"
