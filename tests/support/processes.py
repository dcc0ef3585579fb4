"""Real processes for training, which start quickly since they share one import of torch. All talk over loopback."""

import multiprocessing
import os
import signal
import socket
import sys
from multiprocessing import connection

import torch
from safetensors.torch import save_file

from tests.support.cli import vbiopsy
from tests.support.trainings import make_training, run
from vbiopsy.gan.crew import join_crew

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["torch._dynamo", "vbiopsy.apps.generator.train", __name__])
PATIENCE_S = 600


def _call(environment, function, arguments):
    os.environ.update(environment)
    torch.set_num_threads(1)
    function(*arguments)


def in_processes(function, *arguments_of_each):
    """The exit statuses. As torchrun does, this process keeps the store and sets the environment."""
    size, listener = len(arguments_of_each), socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = torch.distributed.TCPStore(
        "127.0.0.1", port, is_master=True, master_listen_fd=listener.detach(), use_libuv=torch.__version__ >= "2.8"
    )
    environment = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(store.port),
        "WORLD_SIZE": str(size),
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "TORCHELASTIC_RESTART_COUNT": "0",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    processes = [
        CONTEXT.Process(target=_call, args=(environment | {"RANK": str(rank)}, function, arguments))
        for rank, arguments in enumerate(arguments_of_each)
    ]
    for process in processes:
        process.start()
    connection.wait([process.sentinel for process in processes], PATIENCE_S)
    for process in processes:
        killed = any(other.exitcode == -signal.SIGKILL for other in processes)
        process.join(5 if killed else PATIENCE_S)  # torchrun ends the others, which could wait for hours
        process.kill()
        process.join()
    return [process.exitcode for process in processes]


def train(folder, recipe, settings, killed_at_step=None):
    """Leave the averaged generator's weights and all those in training in a file beside `folder`."""
    with join_crew(torch.device("cpu")) as (crew, _):
        training = make_training(recipe, crew=crew, **settings)
        conclude = training.recipe.conclude
        training.recipe.conclude = lambda step, losses: (
            os.kill(os.getpid(), signal.SIGKILL) if step == killed_at_step else conclude(step, losses)
        )
        weights = all_weights(training, folder)
    save_file(weights, folder.with_suffix(".safetensors"))


def all_weights(training, folder):
    networks = torch.nn.ModuleList([run(training, folder), training.recipe])
    return {name: value.contiguous() for name, value in networks.state_dict().items()}


def command(log, *arguments):
    ran = vbiopsy(*arguments)
    log.write_text(ran.output)
    sys.exit(ran.status)
