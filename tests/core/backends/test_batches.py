import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapefilters.core.backends.batches import Batched, Request, batch_map, shares
from shapefilters.core.errors import BadInput


class Halver:
    def __init__(self):
        self.calls = []

    def answer(self, numbers):
        self.calls.append(numbers)
        if numbers[0] < 0:
            raise BadInput("negative")
        return [number // 2 for number in numbers]

    def halvings(self, number):
        count = 0
        try:
            while number:
                number, count = (yield Request(self.answer, number, number < 0)), count + 1
        except BadInput as error:
            return str(error)
        return count


@pytest.mark.parametrize("size", [1, 2, 9])
def test_each_job_gets_its_own_answers_and_errors(size):
    assert batch_map(Batched(Halver().halvings, size), [4, 0, -1, 1, 3]) == [3, 0, "negative", 1, 2]


def test_requests_of_one_kind_are_answered_together_and_results_are_handed_on_by_place():
    halver = Halver()
    assert batch_map(Batched(halver.halvings, 3), [2, 1, -1], lambda place, _: place) == [0, 1, 2]
    assert halver.calls == [[2, 1], [-1], [1]]


@settings(derandomize=True, database=None)
@given(st.integers(0, 200), st.integers(1, 70), st.integers(1, 9))
def test_shares_are_even_and_hold_every_item_once(count, most, at_least):
    parts = shares(range(count), most, at_least=at_least)
    sizes = [len(part) for part in parts] or [1]
    assert [item for part in parts for item in part] == list(range(count))
    assert max(1, max(sizes) - 1) <= min(sizes) <= max(sizes) <= most
    assert len(parts) >= min(at_least, count)
