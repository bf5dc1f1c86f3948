"""A network that is held compactly answers as the same network in full matrices does."""

import numpy as np

from tracewire.shortlisted import Shortlisted


def test_a_pair_has_its_listed_value_or_that_of_its_grades():
    grades = np.array([[0, 1, 2], [3, 0, 4], [5, 6, 0]], np.uint8)
    table = 10.0 * np.arange(256)[:, None] + np.arange(256)
    matrix = Shortlisted(np.array([[2, 0], [0, 1]]), np.array([-1, -2], np.float32), grades, table)
    expected = [[0, -2, 25], [31, 0, 46], [-1, 64, 0]]
    np.testing.assert_array_equal(np.asarray(matrix), np.array(expected, np.float32), strict=True)
    np.testing.assert_array_equal(matrix[np.ix_(range(3), range(3))], np.array(expected, np.float32), strict=True)
    assert matrix[2, 0] == -1
