"""What one translation has learnt so far, about the world outside the compiled code."""

import ast
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from .. import names
from ..values import Value
from . import kinds
from .kinds import Declined, Kinds, ListSite, Place
from .program import Program
from .support import Support

WIDENED = "some list holds its integers as floats"
CHARACTERS = "an array of characters is read as a string"
REAL_STRINGS = "needs real strings"
RECURSES = "a function calls itself"
IS_TABLE = "is a dict that is more than a holder of values"
_RARE = 0.06  # of a loop's turns
Seen = Callable[[], Sequence[Value]]


class Way(NamedTuple):
    """One way to compile some statements.

    Attributes:
        is_steady: whether to compile only for the widest type that each input was seen to have.
        is_late: whether Python runs the loop's first turns, in which such types settle.
        is_pruned: whether to leave out all the branches that never ran.
        is_shared: whether Python runs the turns that take a rare branch.
        keeps_bits: whether products and sums are to be rounded as NumPy rounds them.
        variant: which function to compile for, where a variable was seen to hold several.
    """

    is_steady: bool = False
    is_late: bool = False
    is_pruned: bool = False
    is_shared: bool = False
    keeps_bits: bool = False
    variant: int = 0


class Lifting:
    """The code is read again and again, until a whole pass teaches nothing new.

    Attributes:
        left_out: the first statement of each block that gives up, so that Python takes over.
        choices: each number of functions that some variable was seen to hold.
        current: the lifted statement that is being read.
        is_under_way: whether Python may have run some of the loop's turns already.
        inputs: the kinds that each place has as the code begins. The wrapper checks them.
        assigned: the places that the code assigns, and how to find what they held before.
        boxes: the kinds that helpers assign to places, which travel in lists of one item.
        columns: the list of objects and the attribute that each of some input lists stands for.
        viewed: the keys of the dicts that the expression being read goes through.
        insertions: the keys of each dict that may be added to, and the key's expression.
        tables: the dict or set that each of some input lists has the keys or values of.
        changed: the input arrays and generators that the code may change.
        checks: lines that the wrapper must run first.
        outputs: the kinds that each assigned place that matters afterwards ends with.
        printed: the call that prints one line that was put off.
        unused_blocks: the first statements of the enclosing blocks that were never seen to run.
        effects: counts draws and stores, so that one can tell whether an expression has any.
        array_stores: counts the stores that an expression around a helper's call might notice.
        unknown: why some value had no kind in this pass, by the branch that may be to blame.
    """

    FIRST_TURNS = 4

    def __init__(
        self,
        program: Program,
        statements: Sequence[ast.stmt],
        left_out: set[ast.stmt],
        way: Way,
        taken_names: dict[str, str],
    ) -> None:
        self.left_out, self._taken_names = left_out, taken_names
        self.choices: list[int] = []
        self.returns = any(isinstance(each, ast.Return) for each in names.walk(statements))
        self.read_later = program.evidence.read_later(statements)
        self.program, self.evidence = program, program.evidence
        self.statements = statements
        self.current: ast.stmt | None = statements[0]
        self.way, self.is_under_way = way, way.is_late or way.is_shared
        if way.is_shared:
            self.read_later = self.read_later | names.read_first(statements)
        self.source = self.evidence.source(statements[0])
        self.scope = self.source.scope(statements[0])
        self.support = Support(self.source, lambda name: self.source.module(name, statements[0]))
        self.inputs: dict[Place, Kinds] = {}
        self.assigned: dict[Place, Seen] = {}
        self.boxes: dict[Place, Kinds] = {}
        self.columns: dict[Place, tuple[Place, str]] = {}
        self.displays: dict[
            Hashable, list[Kinds]
        ] = {}  # the items of each list that is written out
        self.tables: dict[Place, Place] = {}
        self._facts: set[Hashable] = set()
        self._sites: dict[Hashable, ListSite] = {}
        self._grown: dict[Hashable, tuple[Kinds, int]] = {}
        self.begin_pass()

    def begin_pass(self) -> None:
        self.has_learnt = False
        self.effects = self.array_stores = 0
        self.outputs: dict[Place, Kinds] = {}
        self.printed = ""
        self.viewed: list[ListSite] = []
        self.insertions: list[tuple[ListSite, ast.expr]] = []
        self.unused_blocks: list[ast.stmt] = []
        self.changed: dict[Place, None] = {}
        self.checks: dict[str, None] = {}
        self.unknown: dict[Hashable, Declined] = {}
        self.new_names = dict(self._taken_names)  # what each new top-level name stands for
        self.copies: dict[str, str] = {}  # the definition of each compiled helper, by its name
        self.translated: set[ast.stmt] = set()
        self.support.clear()

    def is_dispensable(self, block: Sequence[ast.stmt]) -> bool:
        """Whether compiled code may give up at a block, since it seldom or never ran."""
        turns = self.evidence.runs(getattr(self.statements[0], "body", self.statements)[0])
        return max(map(self.evidence.runs, block)) <= self.way.is_shared * _RARE * turns

    def chosen(self, values: Sequence[Value]) -> Value:
        """Return this variant's function. Variables with equally many are taken to go together."""
        if len(values) not in self.choices:
            self.choices.append(len(values))
        earlier = math.prod(self.choices[: self.choices.index(len(values))])
        return values[self.way.variant // earlier % len(values)]

    def learn(self, fact: Hashable) -> None:
        self.has_learnt |= fact not in self._facts
        self._facts.add(fact)

    def knows(self, fact: Hashable) -> bool:
        return fact in self._facts

    def grown(self, key: Hashable, more: Kinds = frozenset()) -> Kinds:
        """Add kinds to those kept under a key. Integers that keep growing lose their limit."""
        old, times = self._grown.get(key, (frozenset(), 0))
        new = kinds.join(old, more)
        if new != old:
            times += kinds.widened(new) == kinds.widened(old)
            new = kinds.widened(new) if times > 1 else new
            self._grown[key], self.has_learnt = (new, times), True
        return new

    def site(self, key: Hashable) -> ListSite:
        return self._sites.setdefault(key, ListSite())

    def add_items(self, site: ListSite, items: Kinds, may_be_none: bool = False) -> None:
        has_none = bool(items & kinds.NONE) and not may_be_none
        if kinds.is_static(items) or has_none or kinds.select(items, kinds.Stream):
            raise Declined("a list holds objects")
        site.items = self.grown(site, items)
        self.add_form(site, items)

    def mark(self, site: ListSite, flag: str) -> None:
        self.learn((site, flag))
        setattr(site, flag, True)

    def link(self, found: Kinds) -> None:
        """Give lists that meet in one variable the same form, since Numba gives it one type."""
        if len(lists := kinds.select(found, kinds.List)) > 1:
            form = kinds.join(*(each.site.form for each in lists))
            for each in lists:
                self.add_form(each.site, form)
        if len(tables := kinds.select(found, kinds.Dict)) > 1:
            self.link(frozenset(kinds.List(each.keys) for each in tables))
            self.link(frozenset(kinds.List(each.values) for each in tables))
        if self.is_spelt(found):
            self.spell(found)
        for each_tuple in kinds.select(kinds.as_tuples(found - kinds.UNASSIGNED), kinds.Tuple):
            for item in each_tuple.items:
                self.link(item)

    def is_spelt(self, found: Iterable[kinds.Kind]) -> bool:
        """Whether a string is held as an array of code points."""
        origins = (each.origin for each in kinds.select(found, kinds.Text))
        return not self.knows(REAL_STRINGS) and any(self.knows((x, "is spelt")) for x in origins)

    def spell(self, found: Iterable[kinds.Kind]) -> None:
        for each in kinds.select(found, kinds.Text):
            self.learn((each.origin, "is spelt") if each.origin else REAL_STRINGS)

    def require_table(self, found: Kinds) -> None:
        """Start again if a dict has so far been taken for a holder of values."""
        for record in kinds.select(found, kinds.Fields):
            if not record.maker:
                raise kinds.SecondThought((next(iter(record.nodes)), IS_TABLE))
        for each in kinds.select(found, kinds.Holder):
            if each.is_dict:
                raise kinds.SecondThought((each.place, IS_TABLE))

    def change(self, origin: Place | None, is_shared_array: bool = True) -> None:
        self.effects += 1
        self.array_stores += is_shared_array
        if origin:
            self.changed[origin] = None

    def add_input(self, place: Place, more: Kinds) -> Kinds:
        if (found := self.grown(("input", place), more)) and not kinds.is_static(found):
            self.inputs[place] = found
        return found

    def name_for(self, wanted: str, meaning: str) -> str:
        """Return a free top-level name. Proposals share one only if it means the same in each."""
        for number in range(1, 999):
            name = self.source.fresh(wanted if number == 1 else f"{wanted}{number}")
            taken = self.new_names.get(name) or self.program.new_names.get((self.source, name))
            if taken in (None, meaning):
                self.new_names[name] = meaning
                return name
        raise Declined("there are too many versions of one function")

    def local_name(self, wanted: str) -> str:
        """Return a name for the wrapper's own use, which no other proposal in its scope has."""
        scope = f"{self.scope.lineno if hasattr(self.scope, 'lineno') else 0} "
        for number in itertools.count(1):
            name = self.source.fresh(wanted if number == 1 else f"{wanted}{number}")
            if (self.source, scope + name) not in self.program.new_names:
                self.new_names[scope + name] = ""
                return name
        raise AssertionError

    def passes_as_tuple(self, site: ListSite) -> bool:
        """Whether compiled code gets an input list's own arrays, and not copies of them."""
        return site.origin not in self.columns | self.tables and not self.knows((site, "is long"))

    def may_repeat(self, row: kinds.List | kinds.Dict) -> bool:
        """Whether a list may be in another twice, going by its being an item of several."""
        return sum(row in each.items for each in self._sites.values()) > 1

    def changed_lists(self) -> set[str]:
        return {x.origin.text for x in self._sites.values() if x.origin and x.is_changed}

    def add_form(self, site: ListSite, more: Kinds) -> None:
        if (form := self.grown((site, "form"), more)) != site.form:
            site.form = form
            if len({each.dtype for each in kinds.select(form, kinds.Number)}) > 1:
                self.learn(WIDENED)
            self.link(form)
