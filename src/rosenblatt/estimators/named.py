"""A frame in memory whose own columns are the target, the weights and the groups."""

from typing import Any

from rosenblatt.tables.cells import is_from
from rosenblatt.tables.frames import Table, open_table
from rosenblatt.tables.names import find_column


def split_named(X: Any, y: Any, *others: Any) -> tuple[Any, ...]:
    """Where ``y`` names a column: the rest of the table, then the values of each column named.

    Anything that is not a name comes back as it is.
    """
    if not isinstance(y, str):
        return X, y, *others
    table, given = open_table(X), [y, *others]
    if not table.named:
        raise ValueError(f"y is the name {y!r}, but the table's columns have no names.")
    at = {name: find_column(name, table.names) for name in given if isinstance(name, str)}
    if not (kept := [place for place in range(len(table.names)) if place not in at.values()]):
        raise ValueError(f"The table has no column beside {y!r} to predict it from.")
    if is_from("pandas", X, "DataFrame"):  # which keeps its index, to be checked against others'
        rest = X.iloc[:, kept]
    else:
        names = [table.names[place] for place in kept]
        rest = Table(names, True, table.n_rows, lambda place: table.column(kept[place]))
    return rest, *(table.column(at[one]) if isinstance(one, str) else one for one in given)
