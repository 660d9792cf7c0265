"""Objects that Python and compiled code share, with named fields and overridable methods.

Numba's own classes defeat its cache, and its tuples cannot change. A subclass of `Compiled`
declares its fields by annotation, and marks the methods that kernels may call:

    class Counter(Compiled):
        total: float
        values: Floats

        @method
        def add(self, count: int) -> None:
            for i in range(count):
                self.total += self.values[i]

Kernels may assign to `int`, `float` and `bool` fields, which start at zero. Only Python assigns to
arrays and to other objects. Attributes with any other annotation exist in Python alone.
"""

import array
import functools
import inspect
import struct
from collections.abc import Callable
from typing import (
    Annotated,
    Any,
    ClassVar,
    NoReturn,
    TypeAlias,
    TypeVar,
    cast,
    get_args,
    get_origin,
)

import numba
import numpy as np
from numba import types

from .._typing import Array
from . import compiler
from .compiler import Function
from .object_types import (
    FIRST_FIELD_WORD,
    SELF_WORD,
    TABLE_WORD,
    Call,
    Field,
    Method,
    ObjectType,
    register_method_name,
)

T = TypeVar("T")
#: C-contiguous arrays.
Floats: TypeAlias = Annotated[Array, types.float64[::1]]
Floats2D: TypeAlias = Annotated[Array, types.float64[:, ::1]]
Ints: TypeAlias = Annotated[Array, types.int64[::1]]
Flags: TypeAlias = Annotated[Array, types.boolean[::1]]
#: The object's methods are compiled for the exact type of this field's value: an array's dtype, or
#: an object's class, whose `inlined_method`s they can then call.
Specialized = Annotated[T, "specialized"]
#: Python may replace this field while a kernel waits for an `in_python` method, as to enlarge it. A
#: kernel must not keep the old value across such a call.
Replaceable = Annotated[T, "replaceable"]

_DOUBLE = struct.Struct("d")
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}


def _numba_type(annotation: Any) -> Any:
    if get_origin(annotation) is Annotated:
        inner, *notes = get_args(annotation)
        return notes[0] if isinstance(notes[0], types.Type) else _numba_type(inner)
    if isinstance(annotation, type) and issubclass(annotation, Compiled):
        return ObjectType(annotation, None)
    return _SCALARS.get(annotation)


def _refuse_array(value: Array, kind: Any, name: str) -> NoReturn:
    """Compiled code would misread it."""
    raise TypeError(f"{name} must be {kind}; got {numba.typeof(value)}")


@functools.cache
def _array_type(dtype: Any, ndim: int) -> Any:
    return types.Array(numba.from_dtype(dtype), ndim, "C")


class _Scalar:
    def __init__(self, word: int, kind: type) -> None:
        self.word, self.kind = word, kind

    def __get__(self, instance: Any, owner: Any) -> Any:
        return self.kind(instance._words[self.word])

    def __set__(self, instance: Any, value: Any) -> None:
        instance._words[self.word] = self.kind(value)


class _Real(_Scalar):
    def __get__(self, instance: Any, owner: Any) -> Any:
        return _DOUBLE.unpack_from(instance._words, 8 * self.word)[0]

    def __set__(self, instance: Any, value: Any) -> None:
        _DOUBLE.pack_into(instance._words, 8 * self.word, value)


# The three below have no `__get__`, so Python reads such a field straight from the instance.


class _Array:
    def __init__(self, name: str, field: Field) -> None:
        self.name, self.word, self.kind = name, field.word, field.type
        self.dtype, self.ndim = np.dtype(str(field.type.dtype)), field.type.ndim

    def __set__(self, instance: Any, value: Array) -> None:
        if value.dtype != self.dtype or value.ndim != self.ndim or not value.flags.c_contiguous:
            _refuse_array(value, self.kind, self.name)
        instance._words[self.word], instance.__dict__[self.name] = id(value), value


class _Object:
    def __init__(self, name: str, field: Field) -> None:
        self.name, self.word = name, field.word

    def __set__(self, instance: Any, value: "Compiled") -> None:
        instance._words[self.word], instance.__dict__[self.name] = value._address, value


class _Specialized(_Object):
    """The last such field to be set settles the object's exact type."""

    def __set__(self, instance: Any, value: Any) -> None:
        if isinstance(value, Compiled):
            kind, word = value._table.type, value._address
        else:
            kind, word = _array_type(value.dtype, value.ndim), id(value)
            if not value.flags.c_contiguous:
                _refuse_array(value, kind, self.name)
        known = instance._specialized
        if self.name not in known:
            known[self.name] = kind
            if len(known) == instance._n_specialized:
                instance._take_table(
                    (type(instance), *known, *map(id, known.values())), known.items()
                )
        assert known[self.name] is kind, f"{self.name} cannot change its type"
        instance._words[self.word], instance.__dict__[self.name] = word, value


class _Table:
    """The compiled methods of one exact type: their addresses for kernels, and Python's entries."""

    def __init__(self, cls: type["Compiled"], specialized: tuple[tuple[str, Any], ...]) -> None:
        self.type = ObjectType(cls, specialized)
        self.methods = {m.place: m for m in cls._methods.values() if m.place >= 0}
        self.addresses = array.array("q", bytes(8 * len(self.methods) + 8))
        self.address = self.addresses.buffer_info()[0]
        self.entries: list[Any] = [None] * len(self.methods)

    @compiler.compiling()
    def compile(self, place: int) -> Any:
        method = self.methods[place]
        own = ObjectType(method.owner, None) if method.call is Call.SHARED else self.type
        arguments = own, *method.signature.args
        entry = method.dispatcher.compile(method.signature.return_type(*arguments))
        compiled = method.dispatcher.overloads[arguments]
        name = compiled.fndesc.llvm_func_name
        self.addresses[place] = compiled.library.get_pointer_to_function(name)
        self.entries[place] = entry
        return entry


_tables: dict[Any, _Table] = {}


def compile_all_methods() -> None:
    """Of every exact type that has had an object, so that a rarer route needs no compiling."""
    for table in [each for each in _tables.values() if each.type.cls.has_all_methods]:
        for place, entry in enumerate(table.entries):
            if (
                entry is None
                and "NotImplementedError" not in table.methods[place].function.__code__.co_names
            ):
                table.compile(place)


class Compiled:
    #: False if it inherits methods that it never needs, and that would not compile for it.
    has_all_methods: ClassVar[bool] = True
    _fields: ClassVar[dict[str, Field]] = {}
    _methods: ClassVar[dict[str, Method]] = {}
    _n_specialized: ClassVar[int]
    _address: int
    _table: _Table
    _words: Any
    _blank_words: ClassVar[Any]
    _specialized: dict[str, Any]

    def __init_subclass__(cls) -> None:
        cls._fields, cls._methods = dict(cls._fields), dict(cls._methods)
        for name, annotation in inspect.get_annotations(cls).items():
            cls._declare_field(name, annotation)
        cls._blank_words = array.array("q", bytes(8 * (FIRST_FIELD_WORD + len(cls._fields))))
        cls._n_specialized = sum(field.type is None for field in cls._fields.values())
        for name, function in list(vars(cls).items()):
            if hasattr(function, "call_kind"):
                cls._declare_method(name, function)

    @classmethod
    def _declare_field(cls, name: str, annotation: Any) -> None:
        notes = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
        kind = None if "specialized" in notes else _numba_type(annotation)
        if kind is not None or "specialized" in notes:
            word = (
                cls._fields[name].word
                if name in cls._fields
                else FIRST_FIELD_WORD + len(cls._fields)
            )
            cls._fields[name] = field = Field(word, kind, "replaceable" not in notes)
            if annotation in (int, float, bool):
                setattr(cls, name, (_Real if annotation is float else _Scalar)(word, annotation))
            else:
                holder = _Array if isinstance(kind, types.Array) else _Object
                setattr(cls, name, (holder if kind else _Specialized)(name, field))

    @classmethod
    def _declare_method(cls, name: str, function: Any) -> None:
        register_method_name(name)
        if function.call_kind is Call.INLINED:
            cls._methods[name] = Method(Call.INLINED, function)
            return
        *arguments, result = map(_numba_type, inspect.get_annotations(function).values())
        if function.call_kind is Call.IN_PYTHON:
            assert result == types.none and set(arguments) <= {types.int64}, name
            cls._methods[name] = Method(Call.IN_PYTHON, function, result(*arguments))
            return
        overridden = cls._methods.get(name)
        assert overridden is None or overridden.signature == result(*arguments), name
        place = overridden.place if overridden else sum(m.place >= 0 for m in cls._methods.values())
        cls._methods[name] = Method(function.call_kind, function, result(*arguments), place, cls)
        setattr(cls, name, _entry(function, place, arguments))

    def __new__(cls, *_: Any, **__: Any) -> Any:
        self = super().__new__(cls)
        self._words = words = cls._blank_words[:]
        self._address, words[SELF_WORD] = words.buffer_info()[0], id(self)
        if cls._n_specialized:
            self._specialized = {}
        else:
            self._take_table(cls, ())
        return self

    def _take_table(self, key: Any, specialized: Any) -> None:
        """`key` stands for the exact type: the class, with these types of `Specialized` fields."""
        table = _tables.get(key) or _tables.setdefault(key, _Table(type(self), tuple(specialized)))
        self._table, self._words[TABLE_WORD] = table, table.address

    @property
    def _numba_type_(self) -> ObjectType:
        return self._table.type

    def _compile(self, place: int) -> None:
        self._table.compile(place)


def _entry(function: Any, place: int, kinds: list[Any]) -> Callable[..., Any]:
    arrays = [(i, kind) for i, kind in enumerate(kinds) if isinstance(kind, types.Array)]

    @functools.wraps(function, updated=())
    def call(self: Compiled, *arguments: Any) -> Any:
        for i, kind in arrays:
            value = arguments[i]
            if _array_type(value.dtype, value.ndim) is not kind or not value.flags.c_contiguous:
                _refuse_array(value, kind, function.__name__)
        return (self._table.entries[place] or self._table.compile(place))(self, *arguments)

    return call


def _marking(call: Call) -> Callable[[Function], Function]:
    def mark(function: Function) -> Function:
        cast(Any, function).call_kind = call
        return function

    return mark


#: Callable from Python and from kernels, and found at run time like a Python method. It is compiled
#: on its own when first called, so a route that never runs costs no compile time.
method = _marking(Call.THROUGH_TABLE)
#: A `method` that needs no `Specialized` field and no `inlined_method`. All subclasses and dtypes
#: then share one compiled form.
shared_method = _marking(Call.SHARED)
#: For inner loops. Only kernels can call it: on `self`, or on a `Specialized` field.
inlined_method = _marking(Call.INLINED)
#: Plain Python that kernels can call, with integers. It takes the GIL, and may raise.
in_python = _marking(Call.IN_PYTHON)
