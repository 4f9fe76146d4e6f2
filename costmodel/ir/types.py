"""LLVM's types. Each prints as LLVM spells it, and two are equal when they are spelled alike."""

from __future__ import annotations

from functools import cache, lru_cache

FLOAT_BITS = {
    "half": 16,
    "bfloat": 16,
    "float": 32,
    "double": 64,
    "x86_fp80": 80,
    "fp128": 128,
    "ppc_fp128": 128,
}


class Type:
    """Also stands for the types that have no parts: `void`, `label`, `metadata`, `token`, `target(...)`."""

    __slots__ = ("bits", "lanes", "scalar", "text")

    def __init__(self, text: str, bits: int = 0) -> None:
        self.text = text
        self.bits = bits
        """The width of a number or a vector of numbers; 0 where only a data layout can tell."""
        self.scalar: Type = self
        """A vector's element, or the type itself."""
        self.lanes = 1
        """A vector's elements (the minimum, if it is scalable), or 1."""

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def with_scalar(self, scalar: Type) -> Type:
        """The same shape with another element."""
        return scalar


class IntType(Type):
    __slots__ = ()

    def __init__(self, bits: int) -> None:
        super().__init__(f"i{bits}", bits)


class FloatType(Type):
    __slots__ = ()

    def __init__(self, text: str) -> None:
        super().__init__(text, FLOAT_BITS[text])


class PointerType(Type):
    __slots__ = ("address_space",)

    def __init__(self, address_space: int = 0) -> None:
        super().__init__(f"ptr addrspace({address_space})" if address_space else "ptr")
        self.address_space = address_space


class VectorType(Type):
    __slots__ = ("scalable",)

    def __init__(self, element: Type, lanes: int, scalable: bool = False) -> None:
        super().__init__(f"<{'vscale x ' if scalable else ''}{lanes} x {element}>", lanes * element.bits)
        self.scalar, self.lanes = element, lanes
        self.scalable = scalable

    def with_scalar(self, scalar: Type) -> VectorType:
        return VectorType(scalar, self.lanes, self.scalable)

    def with_lanes(self, lanes: int) -> VectorType:
        return VectorType(self.scalar, lanes, self.scalable)


class ArrayType(Type):
    __slots__ = ("element", "length")

    def __init__(self, element: Type, length: int) -> None:
        super().__init__(f"[{length} x {element}]")
        self.element = element
        self.length = length


class StructType(Type):
    """A literal structure, or a named one, whose fields are filled in once its definition is read."""

    __slots__ = ("fields", "packed")

    def __init__(self, fields: tuple[Type, ...] = (), packed: bool = False, name: str = "") -> None:
        body = "{ " + ", ".join(map(str, fields)) + " }" if fields else "{}"
        super().__init__(name or (f"<{body}>" if packed else body))
        self.fields = fields
        self.packed = packed


class FunctionType(Type):
    __slots__ = ("parameters", "result", "variadic")

    def __init__(self, result: Type, parameters: tuple[Type, ...], variadic: bool = False) -> None:
        listed = [*map(str, parameters), *(["..."] if variadic else [])]
        super().__init__(f"{result} ({', '.join(listed)})")
        self.result = result
        self.parameters = parameters
        self.variadic = variadic


@cache
def int_type(bits: int) -> IntType:
    return IntType(bits)


VOID, LABEL, METADATA, TOKEN = Type("void"), Type("label"), Type("metadata"), Type("token")
I1, I8, I16, I32, I64 = map(int_type, (1, 8, 16, 32, 64))
HALF, FLOAT, DOUBLE = FloatType("half"), FloatType("float"), FloatType("double")
PTR = PointerType()

_SHORT_FLOATS = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
_SHORT_FLOATS |= {"x86_fp80": "f80", "fp128": "f128", "ppc_fp128": "ppcf128"}
FLOAT_BY_SHORT_NAME = {short: FloatType(name) for name, short in _SHORT_FLOATS.items()}


@lru_cache(maxsize=4096)
def short_name(ty: Type) -> str:
    """The spelling in intrinsics' names: `v8i1`, `nxv4f32`, `p1`."""
    if isinstance(ty, VectorType):
        return f"{'nxv' if ty.scalable else 'v'}{ty.lanes}{short_name(ty.scalar)}"
    if isinstance(ty, PointerType):
        return f"p{ty.address_space}"
    return _SHORT_FLOATS.get(ty.text, ty.text)


def is_scalable(ty: Type) -> bool:
    return isinstance(ty, VectorType) and ty.scalable


def members(ty: Type) -> tuple[Type, ...]:
    """The types directly inside an array or a structure."""
    return (ty.element,) if isinstance(ty, ArrayType) else ty.fields if isinstance(ty, StructType) else ()
