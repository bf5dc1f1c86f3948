"""What the user knows of the network, as masks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tracewire.arrays import Bools
from tracewire.errors import DataError, listed
from tracewire.io.networks import read_names, read_network


class Knowledge(NamedTuple):
    allowed: Bools
    required: Bools
    warnings: list[str]


def knowledge_of(nodes: Sequence[str], sources: Any, targets: Any, forbidden: Any, required: Any) -> Knowledge:
    allowed = ~np.eye(len(nodes), dtype=bool)
    needed = np.zeros_like(allowed)
    warnings = []
    for role, given, view in (("sources", sources, allowed), ("targets", targets, allowed.T)):
        if given is not None:
            named, found = read_names(given, nodes, role)
            view[~named] = False
            warnings += found
    if forbidden is not None:
        edges, found = read_network(forbidden, nodes, "forbidden edges")
        allowed &= ~edges
        warnings += found
    if required is not None:
        needed, found = read_network(required, nodes, "required edges")
        warnings += found
    if (needed & ~allowed).any():
        pairs = [f"{nodes[source]} → {nodes[target]}" for source, target in np.argwhere(needed & ~allowed)]
        raise DataError(f"edges are both required and ruled out: {listed(pairs)}")
    if not allowed.any():
        raise DataError("the sources, targets and forbidden edges leave no edge to consider")
    return Knowledge(allowed, needed, warnings)
