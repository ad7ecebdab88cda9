"""Processor instructions that numba does not reach by itself. They change no result, and check no bounds."""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

# Untyped, because callers leave out the first parameter of an intrinsic.
intrinsic: Any = _intrinsic
VECTOR_BYTES = 64
BLOCK_ITEMS = 16
_BYTE, _INT = ir.IntType(8), ir.IntType(32)


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start fetching `array[index]` into the cache. Per-pixel maps of large sensors do not fit there."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _pointer(context, builder, array, arguments[0], arguments[1], _BYTE)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        for_reading, keep_close, is_data = _INT(0), _INT(3), _INT(1)
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, for_reading, keep_close, is_data])

    return types.void(array, types.uint64), generate


@intrinsic
def copy_block(typing_context: Any, source: Any, first: Any, target: Any, place: Any) -> Any:
    """Copy `BLOCK_ITEMS` items as one vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        block, pointer = (
            ir.VectorType(ir.IntType(source.dtype.bitwidth), BLOCK_ITEMS),
            partial(_pointer, context, builder),
        )
        items = builder.load(pointer(source, arguments[0], arguments[1], block), align=1)
        builder.store(items, pointer(target, arguments[2], arguments[3], block), align=1)

    return types.void(source, types.int64, target, types.int64), generate


@intrinsic
def can_compress(typing_context: Any) -> Any:
    """Whether the processor that numba compiles for has AVX2."""
    return types.boolean(), lambda context, *_: context.get_constant(types.boolean, _has(context, "avx2"))


@intrinsic
def compress(typing_context: Any, source: Any, keep: Any, first: Any, target: Any, place: Any) -> Any:
    """Of the `VECTOR_BYTES` from `source[first]`, pack the kept items at `target[place]`, and return their count.

    Up to a whole vector is written. Call it only if `can_compress()`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items, flags, index, room, room_index = arguments
        count, bits, pointer = index.type(0), source.dtype.bitwidth, partial(_pointer, context, builder)
        if not _has(context, "avx2"):
            return count
        all_lanes = 8 * VECTOR_BYTES // bits
        # AVX2 shuffles at most 256 bits, and a table for more than 8 lanes would not stay in the cache.
        lanes, pack = min(8, 256 // bits), _pack_by_table
        if _has(context, "avx512bw", "avx512vbmi2"):
            lanes, pack = all_lanes, _pack_by_instruction
        vector = ir.VectorType(ir.IntType(bits), lanes)
        found = builder.load(pointer(keep, flags, index, ir.VectorType(_BYTE, all_lanes)), align=1)
        all_kept = builder.bitcast(builder.icmp_unsigned("!=", found, found.type(None)), ir.IntType(all_lanes))
        for lane in range(0, all_lanes, lanes):
            kept = builder.trunc(builder.lshr(all_kept, all_kept.type(lane)), ir.IntType(lanes))
            values = builder.load(pointer(source, items, builder.add(index, index.type(lane)), vector), align=1)
            free = pointer(target, room, builder.add(room_index, count), vector)
            builder.store(pack(context, builder, values, kept), free, align=1)
            count = builder.add(count, builder.ctpop(builder.zext(kept, count.type)))
        return count

    return types.int64(source, keep, types.int64, target, types.int64), generate


def _pack_by_instruction(context: Any, builder: Any, values: Any, kept: Any) -> Any:
    lanes, bits = values.type.count, values.type.element.width
    mask = builder.bitcast(kept, ir.VectorType(ir.IntType(1), lanes))
    return _call(builder, f"llvm.x86.avx512.mask.compress.v{lanes}i{bits}", values, values, mask)


def _pack_by_table(context: Any, builder: Any, values: Any, kept: Any) -> Any:
    """Shuffle by the row that `kept` picks from a table of every order that can be needed."""
    lanes, item_bytes = values.type.count, values.type.element.width // 8
    name, part_bytes, parts = ("llvm.x86.avx2.permd", 4, 8) if item_bytes > 2 else ("llvm.x86.ssse3.pshuf.b.128", 1, 16)
    orders = np.zeros((2**lanes, parts), f"<u{part_bytes}")
    for mask, order in enumerate(orders):
        wanted = np.flatnonzero(np.repeat(mask >> np.arange(lanes) & 1, item_bytes // part_bytes))
        order[: len(wanted)] = wanted
    row = ir.VectorType(ir.IntType(8 * part_bytes), parts)
    table = context.insert_const_bytes(builder.module, orders.tobytes(), name=f"pack_{item_bytes}")
    order = builder.load(builder.gep(builder.bitcast(table, row.as_pointer()), [builder.zext(kept, _INT)]), align=1)
    # Eight single bytes fill only half of the register.
    own, whole = ir.IntType(8 * lanes * item_bytes), ir.IntType(8 * parts * part_bytes)
    packed = _call(builder, name, builder.bitcast(builder.zext(builder.bitcast(values, own), whole), row), order)
    return builder.bitcast(builder.trunc(builder.bitcast(packed, whole), own), values.type)


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    """An LLVM intrinsic whose result has the type of its first argument."""
    kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _has(context: Any, *features: str) -> bool:
    _, _, present = context.codegen().magic_tuple()
    return {f"+{feature}" for feature in features} <= set(present.split(","))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, to: Any) -> Any:
    if kind.layout != "C":
        raise TypeError("Columns and maps must be contiguous. Use np.ascontiguousarray.")
    return builder.bitcast(
        builder.gep(context.make_array(kind)(context, builder, array).data, [index]), to.as_pointer()
    )
