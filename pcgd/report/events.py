"""Saved curves become TensorBoard's event files."""

import math
from contextlib import suppress
from pathlib import Path

from rich.console import Console
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from pcgd.store.curves import EVALUATIONS, read_curves
from pcgd.store.files import replacing
from pcgd.store.views import CURVES, folder_name, read_provenance

# TensorBoard's own writer makes a new file each time, and would show every point twice.
_EVENTS = "events.out.tfevents.pcgd"


def write_events(folder: Path, console: Console) -> None:
    provenance, logs = read_provenance(folder), folder / "tensorboard"
    curves = read_curves(folder / CURVES, provenance, also=["seconds", *provenance.metrics])
    tags = [name for name in [*provenance.metrics, EVALUATIONS] if name in curves]
    stale = set(logs.glob(f"*/{_EVENTS}"))
    for (method, seed), rows in curves.sort_values("iteration").groupby(["method", "seed"]):
        path = logs / folder_name(f"{method},seed={seed}") / _EVENTS
        path.parent.mkdir(parents=True, exist_ok=True)
        stale.discard(path)
        with replacing(path) as draft, draft.open("wb") as file:
            writer = RecordWriter(file)
            writer.write(Event(file_version="brain.Event:2").SerializeToString())
            for row in rows.to_dict("records"):
                event = Event(step=row["iteration"], wall_time=row.get("seconds", 0))
                for tag in tags:
                    if not math.isnan(row[tag]):
                        event.summary.value.add(tag=tag, simple_value=row[tag])
                writer.write(event.SerializeToString())
    for path in stale:
        path.unlink()
        with suppress(OSError):  # it holds someone else's files too
            path.parent.rmdir()
    console.print(f"In {logs}: TensorBoard's event files")
