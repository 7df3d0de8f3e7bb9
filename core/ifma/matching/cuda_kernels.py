"""census.py's costs and semiglobal.py's scan as Triton kernels. A test holds the two forms equal."""

# Triton reads these annotations, so they must not be postponed.
import triton
import triton.language as tl


@triton.jit
def census_costs(
    left: tl.tensor,
    strip: tl.tensor,
    costs: tl.tensor,
    width: tl.int32,
    count: tl.int32,
    nodata_cost: tl.constexpr,
    columns: tl.constexpr,
    block: tl.constexpr,
) -> None:
    """One program for `columns` pixels of a row. Codes are int64, and negative on nodata."""
    row = tl.program_id(0).to(tl.int64)
    x, j = (tl.program_id(1) * columns + tl.arange(0, columns))[:, None], tl.arange(0, block)[None, :]
    inside = (x < width) & (j < count)
    own = tl.load(left + row * width + x, x < width, 0)
    other = tl.load(strip + row * (width + count) + x + count - j, inside, 0)
    bits = own ^ other
    bits -= (bits >> 1) & 0x5555555555555555
    bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333)
    bits = (bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F
    cost = tl.where((own | other) < 0, nodata_cost, (bits * 0x0101010101010101) >> 56)
    tl.store(costs + (row * width + x) * count + j, cost.to(tl.uint8), inside)


@triton.jit(do_not_specialize=["first", "line_stride", "step_stride", "drift"])
def scan(
    costs: tl.tensor,
    jumps: tl.tensor,
    totals: tl.tensor,
    lines: tl.int32,
    length: tl.int32,
    count: tl.int32,
    first: tl.int32,
    line_stride: tl.int32,
    step_stride: tl.int32,
    drift: tl.int32,
    step_penalty: tl.constexpr,
    block: tl.constexpr,
) -> None:
    """Add one direction's paths to `totals`, one program for each line of each image.

    A diagonal moves `drift` lines a step. Where it leaves one side, a new path starts on the other.
    """
    line, start = tl.program_id(0), tl.program_id(1).to(tl.int64) * lines * length + first
    j = tl.arange(0, block)
    inside = j < count
    fresh = tl.where(inside, 0, 16000)
    previous = fresh
    for step in range(length):
        pixel = start + line * line_stride + step * step_stride
        place = pixel * count + j
        below = tl.gather(previous, tl.maximum(j - 1, 0), 0)
        above = tl.gather(previous, tl.minimum(j + 1, block - 1), 0)
        cheapest = tl.minimum(
            tl.minimum(previous, tl.minimum(below, above) + step_penalty), tl.load(jumps + pixel)
        )
        value = tl.where(inside, cheapest + tl.load(costs + place, inside, 0).to(tl.int32), 16000)
        value -= tl.min(value, 0)
        tl.store(totals + place, tl.load(totals + place, inside, 0) + value.to(tl.int16), inside)
        moved = line + drift
        line = (moved + lines) % lines
        previous = tl.where(line == moved, value, fresh)
