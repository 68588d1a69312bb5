"""PCGD in Lightning's and Accelerate's loops, with accumulation, clipping, a scheduler and a restart."""

import lightning
import pytest
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from torch.utils.data import DataLoader

from tests.loop_support import (
    CLIP,
    HALVES,
    OPTIMIZERS,
    STEPS,
    STOP,
    assert_as_in_a_plain_loop,
    flat,
    loss_of,
    network,
    scheduled,
)


class Lit(lightning.LightningModule):
    def __init__(self, name):
        super().__init__()
        self.net, self.name = network(), name

    def training_step(self, batch):
        return loss_of(self.net, batch)

    def configure_optimizers(self):
        optimizer = OPTIMIZERS[self.name](self.net, None)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduled(optimizer), "interval": "step"}}


@pytest.mark.filterwarnings("ignore:::lightning")
@pytest.mark.parametrize("name", ["line", "adaptive"])
def test_lightning(name, tmp_path):
    checkpoint, quiet = tmp_path / "stop.ckpt", {"logger": False, "enable_progress_bar": False}
    for start, stop in (0, STOP), (STOP, STEPS):
        trainer = lightning.Trainer(
            accelerator="cpu", precision="64-true", accumulate_grad_batches=2, gradient_clip_val=CLIP,
            max_epochs=1 + bool(start), enable_checkpointing=False, enable_model_summary=False, **quiet,
        )  # fmt: skip
        module = Lit(name)
        trainer.fit(module, DataLoader(HALVES[2 * start : 2 * stop], None), ckpt_path=checkpoint if start else None)
        trainer.save_checkpoint(checkpoint)
    assert_as_in_a_plain_loop(flat(module.parameters()), name)


@pytest.mark.parametrize("name", ["line", "averaged"])
def test_accelerate(name, tmp_path, request):
    request.addfinalizer(lambda: AcceleratorState._reset_state(reset_partial_state=True))
    for start, stop in (0, STOP), (STOP, STEPS):
        accelerator, model = Accelerator(cpu=True, gradient_accumulation_steps=2), network()
        optimizer = OPTIMIZERS[name](model, None)
        model, optimizer, scheduler = accelerator.prepare(model, optimizer, scheduled(optimizer))
        if start:
            accelerator.load_state(tmp_path)
        for batch in HALVES[2 * start : 2 * stop]:
            with accelerator.accumulate(model):
                accelerator.backward(loss_of(model, batch))
                if accelerator.sync_gradients:
                    accelerator.clip_grad_norm_(model.parameters(), CLIP)
                optimizer.step()
                scheduler.step()
                optimizer.zero_grad()
        accelerator.save_state(tmp_path)
    optimizer.eval()
    assert_as_in_a_plain_loop(flat(model.parameters()), name)
