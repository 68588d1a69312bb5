"""`engine=split`: a run on two devices, its convolutions data-parallel and its inner products split."""
