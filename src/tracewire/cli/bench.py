from pathlib import Path

from tracewire.cli.console import progress, say
from tracewire.cli.flags import Device, Jobs, Resume, Scheduler
from tracewire.runtime.cautions import Caution, warn
from tracewire.runtime.errors import DataError


def bench(
    grid: str | None = None,
    /,
    *,
    data: Path | None = None,
    out: Path | None = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    resume: Resume = False,
    device: Device = "cpu",
) -> None:
    """Run a grid of data sets, methods and seeds.

    Args:
        grid: A TOML file, or the name of a grid that ships with tracewire. Leave it out to list those.
            The manual's page "Try it on a system like yours" has the format.
        data: The folder of the files that the grid reads.
        out: The folder for table.md, cells.csv and curves.png; by default, results/GRID.
    """
    from tracewire.bench.grid import files_of, load_grid, shipped_grids
    from tracewire.bench.running import run_grid
    from tracewire.bench.summary import SUMMARY_FILES, write_summary
    from tracewire.runtime.checkpoint import discard
    from tracewire.runtime.ownership import claiming, locked, require_free
    from tracewire.runtime.workers import workers

    if grid is None:
        print(*shipped_grids(), sep="\n")
        return
    title, cells = load_grid(grid, data)
    out = out or Path("results", Path(grid).stem)
    summaries, inputs = [out / name for name in SUMMARY_FILES], [Path(grid), *files_of(cells)]
    require_free(summaries, inputs)
    # JAX gives the first process most of an accelerator's memory, so there the cells share one, and take turns.
    on_cpu = device == "cpu"
    jobs = 1 if jobs is None and not on_cpu else jobs
    with locked(out):
        with workers(jobs, scheduler, processes=on_cpu) as executor, progress() as report:
            found = run_grid(cells, out, executor, resume=resume, device=device, progress=report)
        with claiming(summaries, inputs):
            summary = write_summary(title, found, out)
        discard(out / "checkpoint")
    if "refused" in found:
        if found.refused.notna().all():
            raise DataError(f"no cell could be run: {found.refused.iloc[0]}")
        warn([Caution("method-refused", refusal) for refusal in found.refused.dropna().unique()], stacklevel=1)
    print(summary, end="")
    say(f"wrote {out}")
