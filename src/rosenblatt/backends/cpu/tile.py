"""The one matrix product. Forward, backward and gradient differ in strides and in how they finish."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from rosenblatt.backends.cpu.ir import Emitter, Pointer, Value
from rosenblatt.backends.cpu.jit import Int, Kernel, Reals
from rosenblatt.backends.cpu.target import host

# Takes a row, a column, and the finished vector of sums that starts there.
Finish = Callable[[Value, Value, Value], None]


class Matrix(NamedTuple):
    data: Pointer
    row_step: Any
    column_step: Any = 1

    def at(self, row: Any, column: Any) -> Pointer:
        return self.data + row * self.row_step + column * self.column_step


def panels(columns: int, lanes: int) -> Iterator[tuple[int, int, int]]:
    """Cover ``columns`` with runs of equal tiles: (first column, columns, tile width in vectors)."""
    vectors, widest = -(-columns // lanes), host().tile_width
    full, rest = divmod(vectors, widest)
    edges = [rest] if rest else []
    if rest == 1 and full and widest > 2:  # a tile one vector wide loads as often as it multiplies
        full, edges = full - 1, [widest - 1, 2]
    first = 0
    for count, width in [(full, widest), *((1, edge) for edge in edges)]:
        if count:
            yield first, count * width * lanes, width
            first += count * width * lanes


def multiply(
    k: Emitter,
    left: Matrix,
    right: Matrix,
    shape: tuple[Any, Any, Any],
    blocks: tuple[Any, Any],
    width: int,
    initial: Pointer | None,
    partial: Matrix,
    finish: Finish,
) -> None:
    """Emit ``finish(initial + left @ right)``, for ``shape`` = (rows, depth, columns).

    ``left`` is read one number at a time, so any strides will do. ``right`` is read in whole
    vectors, ``width`` to a tile, and ``initial`` is one row of it, or None for zeros. ``blocks``
    gives the rows and the depth to take at a time, so that what is reused stays in cache; between
    blocks of depth the sums wait in ``partial``. Every sum is taken in order of depth, so the
    result is the same to the bit for any blocks and tiles.
    """
    rows, depth, columns = shape
    for top in k.range(0, rows, blocks[0]):
        bottom = k.minimum(top + blocks[0], rows)
        for near in k.range(0, depth, blocks[1]):
            far = k.minimum(near + blocks[1], depth)
            for column in k.range(0, columns, width * k.lanes):
                row = k.variable(top)
                for height in host().tile_heights(width):
                    with k.loop(lambda: row.value + height <= bottom):
                        cells = [
                            (row.value + i, column + j * k.lanes)
                            for i in range(height)
                            for j in range(width)
                        ]
                        _tile(
                            k,
                            left,
                            right,
                            cells,
                            width,
                            (near, far, depth),
                            initial,
                            partial,
                            finish,
                        )
                        row.value += height


def _tile(
    k: Emitter,
    left: Matrix,
    right: Matrix,
    cells: list[tuple[Value, Value]],
    width: int,
    span: tuple[Value, Value, Value],
    initial: Pointer | None,
    partial: Matrix,
    finish: Finish,
) -> None:
    """One block of sums, held in registers while the loop runs down the depth."""
    near, far, depth = span
    sums = [k.variable(initial.load(column) if initial else 0.0, k.vector) for _, column in cells]
    with k.when(near > 0):
        for total, cell in zip(sums, cells, strict=True):
            total.value = partial.at(*cell).load()
    for level in k.range(near, far):
        vectors = [right.at(level, column).load() for _, column in cells[:width]]
        for first in range(0, len(cells), width):
            factor = k.value(left.at(cells[first][0], level)[0], k.vector)
            for total, vector in zip(sums[first : first + width], vectors, strict=True):
                total.value += factor * vector
    with k.either(far < depth) as (unfinished, finished):
        with unfinished:
            for total, cell in zip(sums, cells, strict=True):
                partial.at(*cell).store(0, total.value)
        with finished:
            for total, cell in zip(sums, cells, strict=True):
                finish(*cell, total.value)


@Kernel
def transpose(
    k: Emitter, source: Reals, source_stride: Int, rows: Int, columns: Int, target: Reals
) -> None:
    """Write the transpose of ``source`` without gaps. ``rows`` is a multiple of the lanes."""
    lanes = range(k.lanes)
    for row in k.range(0, rows, k.lanes):
        for column in k.range(0, columns, k.lanes):
            square = [source.load((row + i) * source_stride + column) for i in lanes]
            # Each round swaps one bit of the row number with the same bit of the lane number.
            for bit in (1 << power for power in range(k.lanes.bit_length() - 1)):
                low = [k.lanes + lane - bit if lane & bit else lane for lane in lanes]
                high = [k.lanes + lane if lane & bit else lane + bit for lane in lanes]
                square = [
                    k.shuffle(square[i & ~bit], square[i | bit], high if i & bit else low)
                    for i in lanes
                ]
            for i in lanes:
                target.store((column + i) * rows + row, square[i])
