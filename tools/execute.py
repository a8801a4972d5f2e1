"""Execute chapters from scratch with papermill, and store them with nothing machine-specific."""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import time
from base64 import b64decode
from contextlib import suppress
from functools import partial
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any

import nbformat
import papermill
from tqdm import tqdm

from tools.notebooks import ROOT, STORED, facts, run_times


def tidy(notebook: Any) -> Any:
    """Drop timings and the interpreter's version."""
    notebook.metadata.pop("papermill", None)
    notebook.metadata.get("language_info", {}).pop("version", None)
    for cell in notebook.cells:
        for key in ("papermill", "execution"):
            cell.metadata.pop(key, None)
        if not cell.metadata.get("tags"):
            cell.metadata.pop("tags", None)
    return notebook


def execute(folder: Path, source: Path) -> tuple[str, int]:
    """Run one chapter into `folder`, and return its name and seconds. A failure writes nothing."""
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            notebook = papermill.execute_notebook(
                source,
                Path(scratch) / source.name,
                cwd=source.parent,
                progress_bar=False,
                request_save_on_cell_execute=False,
                extra_arguments=["--log-level=ERROR"],
            )
        except papermill.PapermillExecutionError as error:
            raise ChildProcessError(f"{source.name} failed:\n{error}") from None
    nbformat.write(tidy(notebook), folder / source.name)
    if folder == STORED:
        for stored, data in (fact for cell in notebook.cells for fact in facts(cell)):
            if stored.get("name"):
                picture = ROOT / "book" / "images" / f"{stored['name']}.png"
                picture.write_bytes(b64decode(data["image/png"]))
    return source.stem, round(time.perf_counter() - start)


def _take_cores(shares: Any) -> None:
    if not shares.empty():
        os.sched_setaffinity(0, shares.get())


def workers(count: int) -> Pool:
    """Processes with cores of their own, where the system can grant that.

    XLA starts a thread for each core it may use, and on shared cores these wait for each other.
    """
    context = multiprocessing.get_context("spawn")
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    if len(cores) < count:
        return context.Pool(count)
    shares = context.SimpleQueue()
    for index in range(count):
        shares.put(cores[index::count])
    return context.Pool(count, _take_cores, (shares,))


def execute_all(folder: Path, sources: list[Path]) -> None:
    """Chapters spend much of their time on one core, so two run at once, the longest first."""
    os.environ.setdefault("PINNLIB_STRICT", "1")
    os.environ["TQDM_DISABLE"] = "1"  # For the kernels, whose bars would be stored.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # On a shared core, threads make an SVD far slower.
    times, expected = run_times(folder), run_times(STORED)
    sources = sorted(sources, key=lambda source: -expected.get(source.stem, 0))
    with (
        workers(min(2, len(sources))) as pool,
        tqdm(total=len(sources), bar_format="{n}/{total} chapters |{bar:20}| {elapsed}") as bar,
    ):
        results = pool.imap_unordered(partial(execute, folder), sources)
        while bar.n < len(sources):
            bar.refresh()
            with suppress(multiprocessing.TimeoutError):
                name, seconds = results.next(timeout=2)
                times[name] = seconds
                text = json.dumps(times, indent=1, sort_keys=True)
                (folder / "run_times.json").write_text(text + "\n")
                bar.write(f"{name} took {seconds} s")
                bar.n += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the executed notebooks go")
    parser.add_argument("chapters", type=Path, nargs="*", help="default: every chapter")
    arguments = parser.parse_args()
    sources = [path.resolve() for path in arguments.chapters or STORED.glob("*.ipynb")]
    if missing := [path for path in sources if not path.is_file()]:
        parser.error(f"{missing[0]} does not exist. Name a notebook in {STORED.name}/.")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    try:
        execute_all(arguments.folder.resolve(), sources)
    except ChildProcessError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
