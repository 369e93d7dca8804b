"""The elementary functions, from their series in doubles. The last digits are off."""

import math
from collections.abc import Callable, Sequence

from iselwatch_workers.checks.execute.library.code import Value
from iselwatch_workers.checks.execute.library.floats import DOUBLE, Number


def _series(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _nearest(x: Value) -> Number:
    return Number.of_float(x, DOUBLE).integral("rint")


def _exp2(x: Value) -> Value:
    x = x.where(x.less(-2000), -2000).where(x.like(2000).less(x), 2000)
    whole = _nearest(x)
    rest = _series((x - whole.as_float(DOUBLE)) * math.log(2), [1 / math.factorial(n) for n in range(15)])
    return Number.of_float(rest, DOUBLE).scaled(whole.as_integer(32)).as_float(DOUBLE)


def _log2(x: Value) -> Value:
    number = Number.of_float(x, DOUBLE)
    fraction, power = number.split()
    near_one = fraction.as_float(DOUBLE)
    is_low = near_one.less(math.sqrt(0.5))
    near_one, power = near_one.where(is_low, near_one * 2), power.where(is_low, power - 1)
    ratio = (near_one - 1) / (near_one + 1)
    odd_terms = _series(ratio * ratio, [2 / math.log(2) / (2 * n + 1) for n in range(12)])
    result = (power.cast("sitofp", "double") + ratio * odd_terms).where(number.is_infinite, x)
    return result.where(x.less(0), x.like(0) / 0).where(number.is_zero, x.like(-1) / 0)


def _sine(x: Value, quarters: int) -> Value:
    """Of x and so many right angles more."""
    turn = Number.of_float(x.like(2 * math.pi), DOUBLE)
    x = (Number.of_float(x, DOUBLE) % turn).as_float(DOUBLE)
    whole = _nearest(x * (2 / math.pi))
    rest, quadrant = x - whole.as_float(DOUBLE) * (math.pi / 2), whole.as_integer(32) + quarters
    cosine, sine = (
        _series(rest * rest, [(-1) ** n / math.factorial(2 * n + odd) for n in range(10)]) for odd in (0, 1)
    )
    result = (rest * sine).where((quadrant & 1).ne(0), cosine)
    return result.where((quadrant & 2).ne(0), -result)


def power(x: Value, y: Value) -> Value:
    size = _exp2(_log2(x.where(x.less(0), -x)) * y)
    is_whole, is_even = (_nearest(each).as_float(DOUBLE).equals(each) for each in (y, y * 0.5))
    of_negative = (-size).where(is_even, size).where(~is_whole, x.like(0) / 0)
    return size.where(x.less(0), of_negative).where(y.equals(0) | x.equals(1), 1)


def _root(x: Value) -> Value:
    return Number.of_float(x, DOUBLE).root().as_float(DOUBLE)


def _arctangent(x: Value) -> Value:
    x = x.where(x.less(-1e100), -1e100).where(x.like(1e100).less(x), 1e100)
    for _ in range(3):  # each halves the angle
        x = x / (_root(x * x + 1) + 1)
    return x * _series(x * x, [8 * (-1) ** n / (2 * n + 1) for n in range(12)])


def angle(y: Value, x: Value) -> Value:
    half_turn = x.like(math.pi).where(y.less(0), -math.pi)
    return _arctangent((y / x).where(y.equals(0), y)) + x.like(0).where(x.less(0), half_turn)


def _hyperbolic(x: Value, sign: int) -> Value:
    grown = _exp2(x * math.log2(math.e))
    return grown * 0.5 + x.like(0.5 * sign) / grown


FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "exp2": _exp2,
    "exp": lambda x: _exp2(x * math.log2(math.e)),
    "exp10": lambda x: _exp2(x * math.log2(10)),
    "log2": _log2,
    "log": lambda x: _log2(x) * math.log(2),
    "log10": lambda x: _log2(x) * math.log10(2),
    "sin": lambda x: _sine(x, 0),
    "cos": lambda x: _sine(x, 1),
    "tan": lambda x: _sine(x, 0) / _sine(x, 1),
    "cbrt": lambda x: _exp2(_log2(x.where(x.less(0), -x)) / 3) * x.like(1).where(x.less(0), -1),
    "asin": lambda x: angle(x, _root(-(x * x) + 1)),
    "acos": lambda x: angle(_root(-(x * x) + 1), x),
    "atan": _arctangent,
    "sinh": lambda x: _hyperbolic(x, -1),
    "cosh": lambda x: _hyperbolic(x, 1),
    "tanh": lambda x: x.like(-2) / (_exp2(x * (2 * math.log2(math.e))) + 1) + 1,
}
