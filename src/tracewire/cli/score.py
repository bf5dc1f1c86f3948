from json import dumps
from pathlib import Path

from tracewire.cli.console import print_score


def score(result: Path, truth: Path, /, *, json: bool = False, listed_sources: bool = False) -> None:
    """Score a result against a known network.

    Args:
        result: The folder that infer wrote.
        truth: An edge list, a labelled matrix, a Tetrad graph or a NetSim file.
        json: Print JSON, with rates from 0 to 1.
        listed_sources: Score only the sources that the truth lists, such as known regulators.
    """
    import tracewire

    found = tracewire.score(tracewire.load(result), truth, listed_sources=listed_sources)
    if json:
        print(dumps(vars(found)))
    else:
        print_score(found)
