"""The normal form of dims and conditions, for code that takes them apart. It may change between releases."""

from .bounds import ORDINARY, magnitude
from .conditions import Comparison, Junction, compare, to_prove, with_premise
from .division import cancel, exact_quotient
from .expr import Atom, Monomial, atoms_of, from_atom, intern_atom, is_nonneg, polynomial, sort_key, split, terms_of
from .guesses import GuessLog
from .products import equal_products

__all__ = [
    "ORDINARY",
    "Atom",
    "Comparison",
    "GuessLog",
    "Junction",
    "Monomial",
    "atoms_of",
    "cancel",
    "compare",
    "equal_products",
    "exact_quotient",
    "from_atom",
    "intern_atom",
    "is_nonneg",
    "magnitude",
    "polynomial",
    "sort_key",
    "split",
    "terms_of",
    "to_prove",
    "with_premise",
]
