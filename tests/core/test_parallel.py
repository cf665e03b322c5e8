import signal
import threading
import time

import pytest

from sparsecli.core.observer import Observer, observed_by, request_stop
from sparsecli.core.parallel import map_blocks, spans, working
from sparsecli.errors import Interrupted


@pytest.mark.parametrize("threads", [1, 3])
def test_results_keep_their_order_and_few_items_are_taken_ahead(threads):
    taken = []

    def items():
        for number in range(40):
            taken.append(number)
            yield number

    def late_for_some(number):
        time.sleep(0.002 * (number % 5 == 0))
        return -number

    with working(threads):
        for number, result in enumerate(map_blocks(late_for_some, items())):
            assert result == -number
            assert len(taken) <= number + 2 * threads + 2
    assert len(taken) == 40


def test_a_map_on_a_worker_stays_on_its_thread():
    def threads_used(_):
        return {threading.get_ident(), *map_blocks(lambda _: threading.get_ident(), range(5))}

    with working(2):
        used = list(map_blocks(threads_used, range(6)))
    assert all(len(each) == 1 and threading.get_ident() not in each for each in used)


def test_a_stop_is_heeded_between_blocks_and_ends_with_the_job():
    done = []
    with observed_by(Observer()), pytest.raises(Interrupted) as stopped:
        for number in map_blocks(abs, range(9)):
            done.append(number)
            if number == 2:
                request_stop(signal.SIGTERM)
    assert (done, stopped.value.exit_code) == ([0, 1, 2], 143)
    assert list(map_blocks(abs, [-1, 2])) == [1, 2]


@pytest.mark.parametrize("chunk_rows", [1, 7, 100, 1001, 50_000])
def test_spans_cover_everything_and_follow_chunks(chunk_rows):
    pieces = spans(12_345, 1e6, 8, chunk_rows)
    assert [row for start, stop in pieces for row in range(start, stop)] == list(range(12_345))
    for start, stop in pieces[:-1]:
        is_whole_chunks = start % chunk_rows == stop % chunk_rows == 0
        assert is_whole_chunks or start // chunk_rows == (stop - 1) // chunk_rows
