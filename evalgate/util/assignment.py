"""The Hungarian method. SciPy has it too, but is larger than all of evalgate's other dependencies."""

import math
from collections.abc import Sequence


def best_pairs(worth: Sequence[Sequence[float]]) -> list[tuple[int, int]]:
    """The (row, column) pairs with the highest total worth, in which no row or column is used twice."""
    rows, columns = len(worth), len(worth[0]) if worth else 0
    if rows > columns:
        return [(row, column) for column, row in best_pairs([*zip(*worth, strict=True)])]
    of_row, of_column = [0.0] * rows, [0.0] * (columns + 1)  # The potentials.
    holder = [-1] * (columns + 1)  # Each column's row. The last column is where a new row starts.
    for new in range(rows):
        holder[columns], at = new, columns
        slack, before, seen = [math.inf] * columns, [columns] * columns, set[int]()
        while (row := holder[at]) >= 0:
            seen.add(at)
            free = [each for each in range(columns) if each not in seen]
            for each in free:
                if (cost := -worth[row][each] - of_row[row] - of_column[each]) < slack[each]:
                    slack[each], before[each] = cost, at
            step = slack[at := min(free, key=slack.__getitem__)]
            for each in seen:
                of_row[holder[each]] += step
                of_column[each] -= step
            for each in free:
                slack[each] -= step
        while at != columns:
            holder[at], at = holder[before[at]], before[at]
    return [(row, column) for column, row in enumerate(holder[:columns]) if row >= 0]
