"""init_rpc and shutdown. Each test has workers of its own."""

import multiprocessing
import os

import pytest

import processes
from processes import forkserver, run, running
from remote import echo, open_gate, own_name, pass_gate, relay
from subject import PATIENCE, rpc

Options = rpc.TensorPipeRpcBackendOptions


def init(rank, size=2, **options):
    rpc.init_rpc(f"worker{rank}", rank=rank, world_size=size,
                 rpc_backend_options=Options(**options) if options else None)


def greet(rank):
    assert rpc.get_worker_info().id == rank
    assert rpc.rpc_sync(1 - rank, own_name) == f"worker{1 - rank}"


def pair(rank, init_method=None):
    init(rank, **{"init_method": init_method} if init_method else {})
    greet(rank)
    rpc.shutdown()


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_workers_meet_by_master_addr_and_master_port(master, method):
    run(pair, 2, variables=master, context=multiprocessing.get_context(method))


def fork_a_pair(_):
    run(pair, 2, context=multiprocessing.get_context("fork"))


def test_forked_workers_meet(master):
    run(fork_a_pair, 1, variables=master)


def spawn_a_pair(_):
    import torch
    torch.multiprocessing.spawn(pair, nprocs=2)


@pytest.mark.needs_torch
def test_workers_of_torch_multiprocessing_meet(master):
    run(spawn_a_pair, 1, variables=master)


def test_workers_meet_by_env(master):
    run(pair, 2, "env://", variables=master)


def test_workers_meet_by_tcp_whatever_the_variables_say(port):
    with processes.master_port() as unused:
        run(pair, 2, f"tcp://127.0.0.1:{port}", variables=processes.master_variables(unused))


def test_workers_meet_by_file(tmp_path):
    run(pair, 2, f"file://{tmp_path}/meeting")


def repeat(rank):
    for _ in range(3):
        init(rank)
        rref = rpc.remote(1 - rank, own_name)
        assert rref.to_here() == f"worker{1 - rank}"
        rpc.shutdown()


@pytest.mark.muster_only
def test_init_rpc_works_again_after_shutdown(master):
    run(repeat, 2, variables=master)


def fork_from_a_worker(rank, variables):
    init(rank, 1)
    run(pair, 2, variables=variables, context=multiprocessing.get_context("fork"))
    assert rpc.rpc_sync(0, own_name) == "worker0"
    rpc.shutdown()


@pytest.mark.muster_only
def test_a_worker_may_fork_the_workers_of_another_job(master):
    run(fork_from_a_worker, 1, master)


def assert_uninitialised():
    for use in (rpc.shutdown, rpc.get_worker_info, lambda: rpc.rpc_sync(0, own_name),
                lambda: rpc.rpc_async("worker0", own_name), lambda: rpc.remote(0, own_name)):
        with pytest.raises(RuntimeError):
            use()


def come_and_go(rank):
    assert_uninitialised()
    init(rank, 1)
    assert rpc.rpc_sync("worker0", own_name) == "worker0"
    assert rpc.get_rpc_timeout() == 60
    rpc.shutdown()
    assert_uninitialised()


def test_nothing_works_before_init_rpc_or_after_shutdown(master):
    run(come_and_go, 1, variables=master)


def misuse(_):
    with pytest.raises(ValueError, match="MASTER_ADDR"):
        init(0)
    with pytest.raises(ValueError, match="port"):
        init(0, init_method="tcp://127.0.0.1")
    with pytest.raises(ValueError, match="path"):
        init(0, init_method="file://")
    with pytest.raises(RuntimeError, match="pigeon"):
        init(0, init_method="pigeon://loft")
    with pytest.raises(TypeError, match="backend"):
        rpc.init_rpc("worker0", "tensorpipe", 0, 1)
    with pytest.raises(TypeError, match="rpc_backend_options"):
        rpc.init_rpc("worker0", rank=0, world_size=1, rpc_backend_options={})
    assert_uninitialised()


def test_bad_arguments_are_refused():
    run(misuse, 1)


def test_options_have_defaults_and_can_be_changed():
    options = Options()
    assert isinstance(options, rpc.RpcBackendOptions)
    assert (options.num_worker_threads, options.rpc_timeout) == (16, 60)
    assert (options.init_method, options.device_maps, options.devices) == ("env://", {}, [])
    options.init_method, options.rpc_timeout, options.num_worker_threads = "file:///a", 5, 2
    assert (options.init_method, options.rpc_timeout) == ("file:///a", 5)
    with pytest.raises(RuntimeError, match="num_worker_threads"):
        Options(num_worker_threads=0)
    with pytest.raises(RuntimeError, match="(?i)timeout"):
        Options(rpc_timeout=-2)


def test_the_backend_has_two_names():
    assert rpc.backend_registry.BackendType.TENSORPIPE is rpc.BackendType["TENSORPIPE"]


def fill_threads(rank):
    rpc.init_rpc(f"worker{rank}", rpc.BackendType.TENSORPIPE, rank, 2,
                 Options(num_worker_threads=41, _transports=["uv"]))
    if rank == 0:
        blocked = [rpc.rpc_async(1, pass_gate, args=("all", index)) for index in range(40)]
        rpc.rpc_sync(1, open_gate, args=("all",))
        assert [future.wait() for future in blocked] == list(range(40))
    rpc.shutdown()


def test_num_worker_threads_functions_run_at_once(master):
    run(fill_threads, 2, variables=master)


def time_out_by_default(rank, timed_out):
    init(rank)
    if rank == 0:
        rpc._set_rpc_timeout(0.05)
        with pytest.raises(RuntimeError):
            rpc.rpc_sync(1, pass_gate, args=("never",))
        rpc._set_rpc_timeout(PATIENCE)
        timed_out.set()
    else:
        assert timed_out.wait(PATIENCE)
        open_gate("never")
    rpc.shutdown()


def test_a_call_with_no_timeout_has_the_default(master):
    run(time_out_by_default, 2, forkserver.Event(), variables=master)


def finish_in_shutdown(rank, entering):
    init(rank, 3)
    if rank == 0:
        for _ in range(2):
            assert entering.acquire(timeout=PATIENCE)
        future = rpc.rpc_async(1, relay, args=([2, 0, 1], own_name))
        rpc.shutdown()
        assert future.wait() == "worker1"
    else:
        entering.release()
        rpc.shutdown()


def test_shutdown_serves_until_all_calls_are_done(master):
    run(finish_in_shutdown, 3, forkserver.Semaphore(0), variables=master)


def quit_alone(rank, greeted, gone):
    init(rank)
    greet(rank)
    greeted.wait(PATIENCE)
    if rank == 0:
        assert gone.wait(PATIENCE)
        with pytest.raises(RuntimeError):
            rpc.rpc_sync(1, own_name)
    rpc.shutdown(graceful=False)
    gone.set()
    assert_uninitialised()


def test_a_shutdown_that_is_not_graceful_waits_for_nobody(master):
    run(quit_alone, 2, forkserver.Barrier(2), forkserver.Event(), variables=master)


def wait_in_vain(rank, given_up):
    init(rank)
    if rank == 0:
        assert given_up.wait(PATIENCE)
        rpc.shutdown()
    else:
        with pytest.raises(RuntimeError, match="timed out"):
            rpc.shutdown(timeout=0.05)
        assert_uninitialised()
        given_up.set()


@pytest.mark.muster_only
def test_a_worker_whose_shutdown_times_out_has_left(master):
    run(wait_in_vain, 2, forkserver.Event(), variables=master)


def lose_a_worker(rank):
    init(rank)
    if rank == 1:
        pass_gate("never")
    with pytest.raises(RuntimeError):
        rpc.rpc_sync(1, os._exit, args=(0,))
    rpc.shutdown(graceful=False)


def test_a_call_to_a_worker_that_dies_is_a_runtime_error(master):
    run(lose_a_worker, 2, variables=master)


def outlive_a_worker(rank):
    init(rank)
    if rank == 1:
        pass_gate("never")
    rpc.rpc_async(1, os._exit, args=(0,))
    with pytest.raises(RuntimeError, match="worker1"):
        rpc.shutdown()
    assert_uninitialised()


@pytest.mark.muster_only
def test_shutdown_names_the_dead(master):
    run(outlive_a_worker, 2, variables=master)


def host_visitors(rank, ready, done):
    rpc.init_rpc("host", rank=rank)
    ready.set()
    assert done.wait(PATIENCE)
    with pytest.raises(RuntimeError):
        rpc.rpc_sync("visitor1", own_name)
    rpc.shutdown()


def visit(rank):
    name = f"visitor{rank}"
    rpc.init_rpc(name, rank=rank)
    assert relay(["host", name], own_name) == name
    assert rpc.rpc_sync(0, rpc.get_worker_info, args=(name,)).id == rank
    rpc.shutdown()


@pytest.mark.parametrize("ranks", [(1, 2), pytest.param((1, 1), marks=pytest.mark.muster_only)])
def test_with_no_world_size_workers_come_and_leave(master, ranks):
    ready, done = forkserver.Event(), forkserver.Event()
    with running(host_visitors, [0], ready, done, variables=master):
        assert ready.wait(PATIENCE)
        for rank in ranks:
            with running(visit, [rank], variables=master):
                pass
        done.set()


def beside_a_group(rank, group_first, init_method):
    import torch

    def start_group():
        torch.distributed.init_process_group("gloo", init_method, rank=rank, world_size=2)

    if group_first:
        start_group()
    init(rank, init_method=init_method)
    if not group_first:
        start_group()
    total = torch.tensor(rpc.rpc_sync(1 - rank, echo, args=(rank + 1,)))
    torch.distributed.all_reduce(total)
    assert total == 3
    rpc.shutdown()
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


@pytest.mark.needs_torch
@pytest.mark.parametrize("group_first", [True, False])
@pytest.mark.parametrize("scheme", ["env", "tcp", "file"])
def test_a_process_group_shares_the_address(port, master, tmp_path, scheme, group_first):
    place = {"env": "", "tcp": f"127.0.0.1:{port}", "file": f"{tmp_path}/meeting"}[scheme]
    run(beside_a_group, 2, group_first, f"{scheme}://{place}", variables=master)
