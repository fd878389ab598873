"""Each primitive on lanes against NumPy, in both precisions."""

import os

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

from romnet.compute import lanes
from romnet.compute.lanes import WIDTH, aligned, aligned_copy, like, load, store, where
from romnet.compute.products import has_byte_products

pytestmark = [
    pytest.mark.parametrize("dtype", [np.float32, np.float64]),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),  # NumPy's, about NaN and overflow
]
compiled = njit(error_model="numpy")  # not cached: a cache would not notice an edit of lanes.py

SPECIAL = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, -1.5, 3e38])
COUNTING = np.arange(1.0, 1 + 4 * WIDTH)
load_3, store_3, store_9 = lanes.loader(3), lanes.storer(3), lanes.storer(9)
reverse, pick_three = lanes.shuffler(*range(WIDTH)[::-1]), lanes.shuffler(5, 5, 15)


def vectors(elements):
    return arrays(np.float64, WIDTH, elements=elements, fill=st.nothing())


@lanes.inlined
def store_rows(out, rows):
    for k, row in enumerate(rows):
        store(out, k * WIDTH, row)


@compiled
def operate(x, y, number, out):
    a, b = load(x, 0), load(y, 0)
    total = difference = product = a
    total += b
    difference -= b
    product *= b
    store_rows(out, (
        a + b, a - b, a * b, a / b, total, difference, product,
        a + number, number - a, number * a, a / number, number / a, 3 * a, like(a, number),
        lanes.sqrt(a), lanes.floor(a), lanes.absolute(a),
        lanes.maximum(a, b), lanes.minimum(a, b), lanes.maximum(a, number), lanes.minimum(0, a),
        where(a > b, a, b), where(a >= b, a, number), where(number > a, 1, b),
        where((a > 0) & (b >= 0), a, 0),
    ))  # fmt: skip
    return lanes.some(a > b), lanes.some(a >= b)


def by_numpy(a, b, number):
    def larger(a, b):
        return np.where(np.isnan(a), b, np.maximum(a, b))

    def smaller(a, b):
        return np.where(np.isnan(a), b, np.minimum(a, b))

    return np.array([
        a + b, a - b, a * b, a / b, a + b, a - b, a * b,
        a + number, number - a, number * a, a / number, number / a, 3 * a, np.full_like(a, number),
        np.sqrt(a), np.floor(a), np.abs(a),
        larger(a, b), smaller(a, b), larger(a, number), smaller(0, a),
        np.where(a > b, a, b), np.where(a >= b, a, number), np.where(number > a, 1, b),
        np.where((a > 0) & (b >= 0), a, 0),
    ])  # fmt: skip


def check_operations(dtype, a, b, number):
    """To the last bit: a plain number takes the precision of the lanes, as in NumPy."""
    a, b = aligned_copy(a, dtype), aligned_copy(b, dtype)
    expected = by_numpy(a, b, number)
    found = aligned(expected.shape, dtype)

    assert operate(a, b, number, found) == ((a > b).any(), (a >= b).any())
    assert_array_equal(found, expected, strict=True)


@given(a=vectors(st.floats(width=32) | st.floats()), b=vectors(st.floats()), number=st.floats())
@example(a=COUNTING[:WIDTH] / 7, b=COUNTING[:WIDTH] / 7, number=0.1)
def test_arithmetic_comparisons_and_choices_are_numpys(dtype, a, b, number):
    check_operations(dtype, a, b, number)


def test_nan_and_infinity_are_numpys_but_that_an_extremum_skips_a_first_nan(dtype):
    for a, b in np.stack(np.meshgrid(SPECIAL, SPECIAL)).reshape(2, -1, WIDTH).swapaxes(0, 1):
        for number in SPECIAL.tolist():
            check_operations(dtype, a, b, number)


def test_some_sees_each_single_lane_and_no_nan(dtype):
    for a in (*(2 * np.eye(WIDTH)), np.zeros(WIDTH), np.ones(WIDTH), np.full(WIDTH, np.nan)):
        check_operations(dtype, a, np.ones(WIDTH), 1.0)


@pytest.mark.skipif(os.getenv("NUMBA_CPU_NAME") != "haswell", reason="not held to AVX2")
def test_kernels_that_are_held_to_avx2_use_its_registers_and_no_wider_ones(dtype):
    check_operations(dtype, np.ones(WIDTH), np.ones(WIDTH), 1.0)
    code = "".join(operate.inspect_asm().values())

    assert "%ymm" in code
    assert "%zmm" not in code
    assert not has_byte_products()


@compiled
def exp_and_log(x, y):
    store(x, 0, lanes.exp(load(x, 0)))
    store(y, 0, lanes.log(load(y, 0)))


@given(numbers=vectors(st.floats(-80, 80)))
def test_exp_and_log_are_right_to_rounding(dtype, numbers):
    x, y = aligned_copy(numbers, dtype), aligned_copy(np.exp(numbers), dtype)
    power, logarithm = np.exp(x.astype(float)), np.log(y.astype(float))
    slack = 4 * np.finfo(dtype).eps * (1 + abs(x))

    exp_and_log(x, y)

    assert (abs(x / power - 1) < slack).all()
    assert (abs(y - logarithm) < slack).all()


def test_exp_neither_overflows_nor_vanishes(dtype):
    x = aligned_copy(np.resize([81, 1e30, np.inf, -81, -1e30, -np.inf], WIDTH), dtype)
    expected = np.exp(80.0 * np.sign(x))

    exp_and_log(x, aligned_copy(np.ones(WIDTH), dtype))

    assert_allclose(x, expected, rtol=1e-5)


@compiled
def read(array, start, offsets, out):
    whole = load(array, start)
    lanes.prefetch(array, 10**12)  # far outside the array, which must do no harm
    gathered = lanes.gather(array, start, load(offsets, 0))
    store_rows(out, (whole, reverse(whole), pick_three(whole), gathered, load_3(array, start)))
    return lanes.at(array, start), lanes.lane(whole, start % WIDTH), lanes.is_double(whole)


@given(start=st.integers(0, 3 * WIDTH), data=st.data())
def test_loads_shuffles_and_gathers_from_any_place(dtype, start, data):
    array, out = aligned_copy(COUNTING.reshape(8, -1), dtype), aligned((5, WIDTH), dtype)
    offsets = data.draw(vectors(st.integers(-start, array.size - 1 - start)))
    whole = COUNTING[start : start + WIDTH]

    numbers = read(array, start, aligned_copy(offsets, dtype), out)

    assert numbers == (COUNTING[start], whole[start % WIDTH], dtype == np.float64)
    assert_array_equal(out[:2], [whole, whole[::-1]])
    assert_array_equal(out[2], np.pad(whole[[5, 5, 15]], (0, WIDTH - 3)))
    assert_array_equal(out[3], COUNTING[start + offsets.astype(int)])
    assert_array_equal(out[4, :3], whole[:3])


@compiled
def write(values, start, out):
    vector, row = load(values, 0), out.shape[1]
    store(out, start, vector)
    store_9(out, row + start, vector)
    store_3(out, 2 * row + start, vector)
    lanes.put(out, 3 * row + start, values[0])


@given(values=vectors(st.floats()), start=st.integers(0, WIDTH))
def test_stores_round_to_the_array_and_touch_nothing_else(dtype, values, start):
    found, expected = (aligned_copy(np.full((4, 2 * WIDTH), -7.0), dtype) for _ in range(2))
    for row, count in zip(expected, (WIDTH, 9, 3, 1), strict=True):
        row[start : start + count] = values[:count]

    write(aligned_copy(values), start, found)

    assert_array_equal(found, expected)


@given(shape=st.lists(st.integers(1, 9), min_size=1, max_size=3).map(tuple))
def test_an_aligned_array_starts_on_a_cache_line_and_has_room_behind_it(dtype, shape):
    array = aligned(shape, dtype)
    end, memory_end = (np.lib.array_utils.byte_bounds(one)[1] for one in (array, array.base))

    assert_array_equal(array, np.zeros(shape, dtype), strict=True)
    assert array.ctypes.data % 64 == 0
    assert memory_end - end >= WIDTH * array.itemsize
