"""Runs independent work on CUDA streams of its own. A graph keeps these as parallel branches."""

from collections.abc import Callable

import torch


class Lanes:
    """With no lanes, or on another kind of device, work is done in its turn."""

    def __init__(self, device: torch.device | None = None, count: int = 0) -> None:
        self._streams = [torch.cuda.Stream() for _ in range(count)] if device and device.type == "cuda" else []
        self._busy = 0

    def aside(self, work: Callable[[], object]) -> None:
        """`work` sees all that came before. Until `join`, leave alone what it writes, and keep what it reads."""
        if not self._streams:
            work()
            return
        stream = self._streams[self._busy % len(self._streams)]
        self._busy += 1
        stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(stream):
                work()
        except BaseException:
            self.join()  # or the end of a capture would raise its own error, and hide a lack of memory
            raise

    def join(self) -> None:
        for stream in self._streams[: self._busy]:  # a capture may not wait for a stream that took no part in it
            torch.cuda.current_stream().wait_stream(stream)
        self._busy = 0
