"""Run with riskcert 0.2.0 on the path: networks on rows that are sorted by class, split with the default seed."""

from pathlib import Path

import torch

import riskcert.torch as rct

if __name__ == "__main__":
    here = Path(__file__).parent
    torch.manual_seed(0)
    module = torch.nn.Linear(1, 2)
    split = rct.Split((torch.arange(200.0)[:, None] / 256, torch.arange(200) // 100), prior_fraction=0.5)
    rct.certify_holdout(module, split).save(here / "holdout.safetensors")
    rct.GaussianNetwork(module, split, prior_scale=0.5, random_state=0).save(here / "posterior.safetensors")
