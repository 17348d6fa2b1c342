"""The back end of torch.distributed."""

import importlib.util

import pytest

from superstep.testing import processes

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
TORCHRUN = "torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 4"


def test_training_ends_with_gloos_weights_under_either_launcher(jobs):
    def weights(command):
        stdout = jobs.run(command, jobs.example("train.py")).stdout
        return [float(word) for word in stdout.split("correct, with weights")[1].split()]

    gloos = weights(f"{TORCHRUN} job.py gloo")
    for command in [f"{TORCHRUN} job.py", "bsprun -n 4 python job.py"]:
        assert weights(command) == pytest.approx(gloos, abs=1e-5)


def test_training_across_hosts_completes_its_futures_on_threads(jobs):
    command = "bsprun -platform switch:2,1Gbps,10us python job.py"
    assert "correct" in jobs.run(command, jobs.example("train.py")).stdout


@processes(3, timeout=120)
def test_the_calls_of_torch_distributed(bsp):
    import torch
    import torch.distributed as dist

    dist.init_process_group("superstep")
    rank, op = dist.get_rank(), dist.ReduceOp
    assert (rank, dist.get_world_size()) == (bsp.rank, 3)
    for is_async in [False, True]:

        def call(name, *arguments, is_async=is_async, **named):
            work = getattr(dist, name)(*arguments, async_op=is_async, **named)
            assert not is_async or work.wait()

        for dtype in [torch.float32, torch.bfloat16, torch.int64]:
            own = torch.arange(3, dtype=dtype) + 3 * rank
            rows = [[0, 1, 2], [3, 4, 5], [6, 7, 8]]
            matrix = torch.zeros(3, 3, dtype=dtype)
            call("all_gather", list(matrix.T), own)
            assert matrix.T.tolist() == rows
            call("all_reduce", matrix[:, 1], op.AVG)
            call("all_reduce", matrix[:, 2], op.SUM)
            assert matrix.T.tolist() == [[0, 1, 2], [3, 4, 5], [18, 21, 24]]
            call("all_gather_into_tensor", matrix.view(-1), own)
            assert matrix.tolist() == rows
            call("broadcast", result := own.clone(), 1)
            assert result.tolist() == rows[1]
            call("reduce", result := own.clone(), 0, op.MAX)
            assert rank or result.tolist() == rows[2]
            call("gather", own, list(matrix.zero_()) if rank == 2 else None, 2)
            assert rank != 2 or matrix.tolist() == rows
            call("scatter", result, list(matrix) if rank == 2 else None, 2)
            assert result.tolist() == rows[rank]
            call("all_to_all_single", result, own)
            assert result.tolist() == [rank, rank + 3, rank + 6]
            call("all_to_all", list(result.zero_().split(1)), list(own.split(1)))
            assert result.tolist() == [rank, rank + 3, rank + 6]
            call("reduce_scatter_tensor", result[:1], own)
            call("reduce_scatter", result[1:2], list(own.split(1)), op.MIN)
            assert result[:2].tolist() == [9 + 3 * rank, rank]
        call("barrier")

    received = torch.zeros(2)
    request = dist.isend(torch.full((2,), float(rank)), bsp.next, tag=5)
    assert dist.recv(received, tag=5) == received[1] == bsp.previous and request.wait()
    pair = [dist.P2POp(dist.isend, own, bsp.next), dist.P2POp(dist.irecv, result, bsp.previous)]
    assert all(work.wait() for work in dist.batch_isend_irecv(pair))
    assert result.tolist() == rows[bsp.previous]

    ends, names = dist.new_group([0, 2]), [None] * 2
    if rank != 1:
        dist.all_gather_object(names, f"rank {rank}", ends)
        assert names == ["rank 0", "rank 2"]
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(2), torch.nn.Linear(2, 1))
    model.unused = torch.nn.Parameter(torch.ones(1))
    parallel = torch.nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)
    for batch in torch.utils.data.DataLoader(torch.randn(8, 2), 4, num_workers=1):
        parallel(batch).square().sum().backward()
    assert len(set(bsp.allgather_object(model[1].weight.grad.sum().item()))) == 1
    with parallel.join():
        for _ in range(1 + rank):
            parallel(torch.randn(4, 2)).sum().backward()

    if rank > 0:
        dist.recv(received, 0)
    future = dist.all_reduce(torch.ones(1), async_op=True).get_future()
    for other in [1, 2] if rank == 0 else []:
        dist.send(received, other)
    assert future.wait()[0] == 3
    dist.destroy_process_group()
