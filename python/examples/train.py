"""Trains a small network with DistributedDataParallel, and checks it against one process.

bsprun -n 4 python train.py [BACK_END]
torchrun --nproc-per-node 4 train.py [BACK_END]
"""

import copy
import sys

import torch
import torch.distributed as dist
from torch import nn


def train(model: nn.Module, inputs: torch.Tensor) -> float:
    optimiser = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    for _ in range(30):
        optimiser.zero_grad()
        loss = (model(inputs) - inputs.sum(dim=1, keepdim=True).sin()).square().mean()
        torch.autograd.backward(loss)
        optimiser.step()
    return float(loss.item())


dist.init_process_group(sys.argv[1] if len(sys.argv) > 1 else "superstep")
rank, size = dist.get_rank(), dist.get_world_size()
# DistributedDataParallel gives all ranks the weights of rank 0.
torch.manual_seed(rank)
model = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 1))
alone = copy.deepcopy(model)
inputs = torch.randn(64 * size, 4, generator=torch.Generator().manual_seed(1))

train(nn.parallel.DistributedDataParallel(model), inputs[rank::size])
if rank == 0:
    loss = train(alone, inputs)
    torch.testing.assert_close(model.state_dict(), alone.state_dict(), atol=1e-5, rtol=1e-4)
    print(f"loss {loss:.4f}: correct, with weights", *model[2].state_dict()["weight"][0].tolist())
dist.destroy_process_group()
