"""Noticing a change to a graph that is not made by a patch, and so would go round every check."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")


class EditGuard:
    """Nodes, values and graphs tell their model's guard before they change."""

    def __init__(self) -> None:
        self.locked = False
        """True while a rule runs."""
        self.direct_edits = 0

    def note(self, target: object) -> None:
        if self.locked:
            raise TypeError(f"a rule returns its replacement, and may not change {target} itself")
        self.direct_edits += 1

    def note_users(self) -> None:
        """It names no value: a reference from a constant to itself would keep its data alive."""
        self.note("the users of a value")

    @contextmanager
    def allowing(self) -> Iterator[None]:
        """The changes inside are the rewriter's own, and are not counted."""
        count = self.direct_edits
        try:
            yield
        finally:
            self.direct_edits = count

    @contextmanager
    def building(self) -> Iterator[None]:
        """The changes inside are to graphs that are not part of the model yet, so a rule may make them."""
        was_locked, self.locked = self.locked, False
        try:
            with self.allowing():
                yield
        finally:
            self.locked = was_locked


def _noted(method: Callable[..., Any]) -> Any:
    def change(self: GuardedList[Any] | GuardedSet[Any], *arguments: Any, **keywords: Any) -> Any:
        self.before_change()
        return method(self, *arguments, **keywords)

    return change


class GuardedList(list[Item]):
    """A list that calls `before_change` first. Its slices and copies are plain lists."""

    __slots__ = ("before_change",)

    def __init__(self, items: Iterable[Item], before_change: Callable[[], None]) -> None:
        super().__init__(items)
        self.before_change = before_change

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    __setitem__ = _noted(list.__setitem__)
    __delitem__ = _noted(list.__delitem__)
    __iadd__ = _noted(list.__iadd__)
    __imul__ = _noted(list.__imul__)
    append = _noted(list.append)
    clear = _noted(list.clear)
    extend = _noted(list.extend)
    insert = _noted(list.insert)
    pop = _noted(list.pop)
    remove = _noted(list.remove)
    reverse = _noted(list.reverse)
    sort = _noted(list.sort)


class GuardedSet(dict[Item, None]):
    """An ordered set, held as the keys of a dict, that calls `before_change` first."""

    __slots__ = ("before_change",)

    def __init__(self, items: Iterable[Item], before_change: Callable[[], None]) -> None:
        super().__init__(dict.fromkeys(items))
        self.before_change = before_change

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    __setitem__ = _noted(dict.__setitem__)
    __delitem__ = _noted(dict.__delitem__)
    __ior__ = _noted(dict.__ior__)
    clear = _noted(dict.clear)
    pop = _noted(dict.pop)
    popitem = _noted(dict.popitem)
    setdefault = _noted(dict.setdefault)
    update = _noted(dict.update)
