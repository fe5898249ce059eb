"""The one matrix product. Forward, backward and gradient differ in strides and in their finish."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from rosenblatt.backends.cpu.runtime.ir import UNROLLED, Emitter, Matrix, Pointer, Value
from rosenblatt.backends.cpu.runtime.jit import Int, Kernel, Reals, Strided
from rosenblatt.backends.cpu.runtime.target import CACHE_LINE, host

# Takes a row, a column, and the finished vector of sums that starts there.
Finish = Callable[[Value, Value, Value], None]

STREAMING_ROWS = 12  # with no more rows than this, a product is bound by reading the weights
TALLEST = 144  # rows of the left operand, which every column of tiles reuses
_DEEPEST = 400  # rows of the right operand, which every tile down a column reuses
_AHEAD = 16  # rows of the right operand


def panels(columns: int, lanes: int) -> Iterator[tuple[int, int, int]]:
    """Cover ``columns`` with runs of equal tiles: (first column, columns, vectors to a tile)."""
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


def depth_block(depth: int, rows: int, size: int) -> int:
    """How much of a product's depth to take at a time, in even parts."""
    most = _DEEPEST
    if rows <= STREAMING_ROWS and size > 200_000:
        most = 16  # so that the weights are read nearly in the order in which they lie
    return -(-depth // -(-depth // most))


class Product(NamedTuple):
    """``finish(initial + left @ right)``, for (rows, depth) times (depth, columns).

    ``left`` is read one number at a time, so any strides will do. ``right`` is read in whole
    vectors, ``width`` to a tile. Every sum is taken in order of depth, so the result is the same
    to the bit for any blocks and tiles.
    """

    left: Matrix
    right: Matrix
    shape: tuple[Any, Any, Any]  # rows, depth, columns
    blocks: tuple[Any, Any]  # rows and depth to take at a time, to keep what is reused in cache
    width: int
    finish: Finish
    target: Matrix  # what ``finish`` writes
    partial: Matrix  # where sums wait between blocks of depth
    initial: Pointer | None = None  # one row; None for zeros
    # Room to copy a block of a transposed ``left`` tile by tile. Where it lies, a tile would take
    # a whole cache line for each few numbers, and push ``right`` out of the cache.
    packed: Pointer | None = None

    def emit(self, k: Emitter) -> None:
        rows, depth, columns = self.shape
        tallest = k.minimum(self.blocks[0], TALLEST)
        for top in k.range(0, rows, tallest):
            bottom = k.minimum(top + tallest, rows)
            for near in k.range(0, depth, self.blocks[1]):
                far = k.minimum(near + self.blocks[1], depth)

                def left(row: Value, height: int) -> Matrix:
                    """The rows of one tile."""
                    if not self.packed:
                        return self.left._replace(data=self.left.at(row, 0))
                    start = (row - top) * (far - near) - near * height
                    return Matrix(self.packed + start, 1, height)

                for row, height in self._tiles(k, top, bottom) if self.packed else ():
                    for level in k.range(near, far):
                        numbers = self.left.at(row, level).load(lanes=height)
                        left(row, height).at(0, level).store(0, numbers)
                for column in k.range(0, columns, self.width * k.lanes):
                    for row, height in self._tiles(k, top, bottom):
                        self._tile(k, left(row, height), row, height, column, (near, far))

    def _tiles(self, k: Emitter, top: Value, bottom: Value) -> Iterator[tuple[Value, int]]:
        """Loop over each tile's first row and height."""
        # With next to no depth, a tall tile reuses nothing, and takes the registers of its finish.
        shallow, rest = (self.shape[1] <= UNROLLED).known, bottom - top
        for height in [1] if shallow else host().tile_heights(self.width):
            first, rest = bottom - rest, rest % height
            yield from ((row, height) for row in k.range(first, bottom - rest, height))

    def _tile(
        self,
        k: Emitter,
        left: Matrix,
        top: Value,
        height: int,
        first: Value,
        levels: tuple[Value, Value],
    ) -> None:
        """One block of sums, held in registers while the loop runs down the depth."""
        right, partial = self.right, self.partial
        rows, columns = (
            [top + i for i in range(height)],
            [first + j * k.lanes for j in range(self.width)],
        )
        sums = [
            [k.variable(self.initial.load(c) if self.initial else 0.0, k.vector) for c in columns]
            for _ in rows
        ]
        cells = [
            (row, column, total)
            for row, totals in zip(rows, sums, strict=True)
            for column, total in zip(columns, totals, strict=True)
        ]
        with k.when(levels[0] > 0):
            for row, column, total in cells:
                total.value = partial.at(row, column).load()
        # Another core may hold the target's lines. A long loop can hide the wait for them.
        with k.when(levels[1] - levels[0] > 32):
            for row, column, _ in cells:
                self.target.at(row, column).prefetch(write=True)
        for level in k.range(*levels):
            vectors = [right.at(level, column).load() for column in columns]
            if self.packed:  # the product is large, and long strides defeat the hardware's prefetch
                for column in columns[:: CACHE_LINE // host().vector_bytes]:
                    right.at(level + _AHEAD, column).prefetch()
            for i, totals in enumerate(sums):
                factor = k.value(left.at(i, level)[0], k.vector)
                for total, vector in zip(totals, vectors, strict=True):
                    total.value += factor * vector
        with k.either(levels[1] < self.shape[1]) as (unfinished, finished):
            with unfinished:
                for row, column, total in cells:
                    partial.at(row, column).store(0, total.value)
            with finished:
                for row, column, total in cells:
                    self.finish(row, column, total.value)


@Kernel
def transpose(
    k: Emitter, source: Strided, rows: Int, filled: Int, columns: Int, target: Reals
) -> None:
    """Write the transpose of ``source`` without gaps. ``rows`` is a multiple of the lanes.

    Rows from ``filled`` on are padding. Where sizes are constants, no padding is moved.
    """
    lanes, zeros = range(k.lanes), k.value(0.0, k.vector)
    for row in k.range(0, rows, k.lanes):
        for column in k.range(0, columns, k.lanes):
            square = [
                zeros if (row + i >= filled).known else source.at(row + i, column).load()
                for i in lanes
            ]
            # Each round swaps one bit of the row number with the same bit of the lane number.
            for bit in (1 << power for power in range(k.lanes.bit_length() - 1)):
                low = [k.lanes + lane - bit if lane & bit else lane for lane in lanes]
                high = [k.lanes + lane if lane & bit else lane + bit for lane in lanes]
                square = [
                    k.shuffle(square[i & ~bit], square[i | bit], high if i & bit else low)
                    for i in lanes
                ]
            for i in lanes:
                if not (column + i >= columns).known:
                    target.store((column + i) * rows + row, square[i])
