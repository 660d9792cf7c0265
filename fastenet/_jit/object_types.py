"""How Numba sees a `Compiled` object: its type, its fields, and calls of its methods.

In a kernel the object is a pointer to a block of 8-byte words: the address of its table of methods,
the Python object itself, and then one word a field. See `objects.py` for the Python side.
"""

import functools
from enum import Enum, auto
from typing import Any, NamedTuple

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing import templates

from . import compiler

TABLE_WORD, SELF_WORD, FIRST_FIELD_WORD = 0, 1, 2
_WORD = ir.IntType(64)
# NumPy's C interface fixes these places in an array object, counted in words after Python's header.
_ARRAY_DATA, _ARRAY_SHAPE = object.__basicsize__ // 8, object.__basicsize__ // 8 + 2


class Field(NamedTuple):
    word: int
    type: Any  # None if it is `Specialized`, and so differs from object to object
    is_fixed: bool  # while a kernel runs, so that its loads can be moved out of loops


class Call(Enum):
    THROUGH_TABLE = auto()
    SHARED = auto()  # through the table too, but compiled once for all subclasses
    INLINED = auto()
    IN_PYTHON = auto()


class Method(NamedTuple):
    call: Call
    function: Any
    signature: Any = None  # without `self`; None for an inlined method, which takes any types
    place: int = -1  # in the table
    owner: Any = None  # the class that defines it

    @property
    def dispatcher(self) -> Any:
        return _dispatcher(self.function, self.call)


@functools.cache  # most are never needed, and making all would slow the import
def _dispatcher(function: Any, call: Call) -> Any:
    return compiler.helper(function, True) if call is Call.INLINED else compiler.kernel(function)


class ObjectType(types.Type):
    """An object of exactly `cls`, whose `Specialized` fields have these types.

    With `specialized` None, it is an object of `cls` or of any subclass.
    """

    def __init__(self, cls: Any, specialized: tuple[tuple[str, Any], ...] | None) -> None:
        self.cls, self.specialized = cls, specialized
        name = f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"
        parts = ",".join(str(kind) for _, kind in specialized or ())
        super().__init__(f"{name}[{'any' if specialized is None else parts}]")

    @property
    def key(self) -> Any:
        return self.cls, self.specialized

    def can_convert_to(self, context: Any, other: Any) -> Any:
        is_base = isinstance(other, ObjectType) and other.specialized is None
        safe = context.can_convert(types.int32, types.float64)  # Numba's mark for a lossless cast
        return safe if is_base and issubclass(self.cls, other.cls) else None

    def field_type(self, name: str) -> Any:
        return self.cls._fields[name].type or dict(self.specialized or ()).get(name)


@extending.register_model(ObjectType)
class _Pointer(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@extending.lower_cast(ObjectType, ObjectType)
def _as_base(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return value


@extending.unbox(ObjectType)
def _unbox(kind: Any, instance: Any, context: Any) -> Any:
    address = context.pyapi.object_getattr_string(instance, "_address")
    word = context.pyapi.long_as_longlong(address)
    context.pyapi.decref(address)
    pointer = context.builder.inttoptr(word, _WORD.as_pointer())
    return extending.NativeValue(pointer, is_error=context.pyapi.c_api_error())


@extending.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = ObjectType

    def generic_resolve(self, owner: ObjectType, name: str) -> Any:
        if name in owner.cls._fields:
            return owner.field_type(name)
        method = owner.cls._methods.get(name)
        if method is None or (method.call is Call.INLINED and owner.specialized is None):
            return None  # only an exact type says which code to inline

        class Template(templates.AbstractTemplate):
            key = ObjectType, name

            def generic(self, arguments: Any, keywords: Any) -> Any:
                if method.call is not Call.INLINED:
                    return method.signature.replace(recvr=owner)
                function = types.Dispatcher(method.dispatcher)
                return function.get_call_type(self.context, (owner, *arguments), {}).as_method()

        return types.BoundFunction(Template, owner)


def _load(builder: Any, words: Any, place: int, is_fixed: bool) -> Any:
    value = builder.load(builder.gep(words, [_WORD(place)]))
    if is_fixed:
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def _follow(builder: Any, words: Any, place: int, is_fixed: bool) -> Any:
    return builder.inttoptr(_load(builder, words, place, is_fixed), _WORD.as_pointer())


@extending.lower_getattr_generic(ObjectType)
def _get(context: Any, builder: Any, owner: ObjectType, words: Any, name: str) -> Any:
    field, kind = owner.cls._fields[name], owner.field_type(name)
    if isinstance(kind, ObjectType):
        return _follow(builder, words, field.word, field.is_fixed)
    if not isinstance(kind, types.Array):
        value = _load(builder, words, field.word, False)
        if kind == types.boolean:
            return builder.icmp_unsigned("!=", value, _WORD(0))
        return builder.bitcast(value, context.get_value_type(kind))
    header = _follow(builder, words, field.word, field.is_fixed)
    sizes = _follow(builder, header, _ARRAY_SHAPE, True)
    shape = [_load(builder, sizes, axis, True) for axis in range(kind.ndim)]
    array = context.make_array(kind)(context, builder)
    itemsize = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [itemsize]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    data = builder.inttoptr(_load(builder, header, _ARRAY_DATA, True), array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
    )
    return array._getvalue()


@extending.lower_setattr_generic(ObjectType)
def _set(context: Any, builder: Any, call: Any, values: Any, name: str) -> None:
    owner, given = call.args
    kind = owner.field_type(name)
    assert isinstance(kind, types.Number | types.Boolean), f"only Python may replace {name}"
    value = context.cast(builder, values[1], given, kind)
    word = builder.zext(value, _WORD) if kind == types.boolean else builder.bitcast(value, _WORD)
    builder.store(word, builder.gep(values[0], [_WORD(owner.cls._fields[name].word)]))


def _call_python(context: Any, builder: Any, words: Any, name: str, integers: Any) -> None:
    """Take the GIL and call the Python object's method. An exception ends the kernel."""
    python = context.get_python_api(builder)
    prototype = ir.FunctionType(python.pyobj, [python.pyobj, python.cstring, python.cstring], True)
    function = cgutils.get_or_insert_function(builder.module, prototype, "PyObject_CallMethod")
    instance = builder.inttoptr(_load(builder, words, SELF_WORD, True), python.pyobj)
    texts = [context.insert_const_string(builder.module, t) for t in (name, "L" * len(integers))]
    gil = python.gil_ensure()
    result = builder.call(function, [instance, *texts, *integers])
    python.decref(result)
    python.gil_release(gil)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
        context.call_conv.return_exc(builder)


def _call_through_table(context: Any, builder: Any, call: Any, values: Any, place: int) -> Any:
    """An empty place in the table has Python compile the method, or load it from the cache."""
    table = _follow(builder, values[0], TABLE_WORD, True)
    is_empty = builder.icmp_unsigned("==", _load(builder, table, place, False), _WORD(0))
    with cgutils.if_unlikely(builder, is_empty):
        _call_python(context, builder, values[0], "_compile", [_WORD(place)])
    convention = context.call_conv
    prototype = convention.get_function_type(call.return_type, call.args)
    target = builder.inttoptr(_load(builder, table, place, False), prototype.as_pointer())
    status, result = convention.call_function(builder, target, call.return_type, call.args, values)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result


_method_names: set[str] = set()


def register_method_name(name: str) -> None:
    if name in _method_names:
        return
    _method_names.add(name)

    @extending.lower_builtin((ObjectType, name), ObjectType, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        method = call.args[0].cls._methods[name]
        if method.place >= 0:
            return _call_through_table(context, builder, call, values, method.place)
        if method.call is Call.IN_PYTHON:
            _call_python(context, builder, values[0], name, values[1:])
            return context.get_dummy_value()
        compiled = method.dispatcher.get_compile_result(call.return_type(*call.args))
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, call, values)
