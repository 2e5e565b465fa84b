"""One process for a local run that imports the slow libraries once, and forks each `akv make` job from itself.

Importing PyTorch, transformers and librosa takes seconds, and a run has dozens of short jobs. A job that finds no such
process, or whose environment is unlike it, simply runs by itself.
"""

import contextlib
import gc
import multiprocessing
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from importlib import import_module
from multiprocessing.connection import Client, Connection, wait
from multiprocessing.process import BaseProcess
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path

VARIABLE = "AKV_WARM"  # a folder that only the user can enter, for the socket
THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# No library reads these while it is imported, or else the job is told of them afterwards.
MAY_DIFFER = (*THREADS, "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "PATH", "PWD", "OLDPWD", "SHLVL", "_")
LIBROSA = ("librosa.core.pitch", "librosa.core.spectrum", "librosa.util.utils")  # which it imports only on use
LIBRARIES = ("torchaudio", "scipy.signal", "sklearn.ensemble", "sklearn.manifold", "sklearn.mixture")
POLL_SECONDS = 0.2
LONGEST_FOLDER = 100  # bytes: a socket's path has 107
OUTPUTS = (1, 2)


def _setting(environment: dict[str, str]) -> tuple[str, dict[str, str]]:
    return sys.prefix, {k: v for k, v in environment.items() if k not in MAY_DIFFER and not k.startswith("AKV_")}


def start(folder: Path, libraries: Sequence[str]) -> None:
    """Unless an earlier step has. It lasts as long as the shell that runs the steps, and holds that shell's lock."""
    if len(os.fsencode(folder)) > LONGEST_FOLDER:
        return
    with contextlib.suppress(FileExistsError):
        folder.mkdir(0o700)
        command, quiet = (
            [sys.executable, "-m", __name__, str(folder), str(os.getppid()), *libraries],
            subprocess.DEVNULL,
        )
        environment = os.environ | dict.fromkeys(THREADS, "1")  # a process with threads cannot safely fork
        subprocess.Popen(command, env=environment, stdin=quiet, stdout=quiet, stderr=quiet, close_fds=False)


def hand_over() -> int | None:
    """This command's exit code, if the run's process ran it."""
    try:
        server = Client(os.path.join(os.environ[VARIABLE], "socket"))
        server.send((sys.argv, os.getcwd(), dict(os.environ), _setting(dict(os.environ))))
        if not server.recv():
            return None
    except KeyError, OSError, EOFError:
        return None
    for number in (signal.SIGINT, signal.SIGTERM):  # end only once the job has, so that it writes no more
        signal.signal(number, lambda *_: server.send("stop"))
    try:
        for output in OUTPUTS:
            send_handle(server, output, 0)
        return server.recv()
    except OSError, EOFError:
        sys.exit("Error: the process that this job was forked from has ended")


def _job(arguments: list[str], folder: str, environment: dict[str, str], outputs: list[int]) -> None:
    import torch
    from threadpoolctl import threadpool_limits

    from akv.cli import run_commands
    from akv.threads import thread_count

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for own, output in zip(outputs, OUTPUTS):
        os.dup2(own, output)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    threadpool_limits(thread_count())
    torch.set_num_threads(thread_count())
    sys.argv = arguments
    run_commands()


def _kill(pid: int | None) -> None:
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        for own in (*process.children(recursive=True), process):
            with contextlib.suppress(psutil.NoSuchProcess):
                own.kill()


def _accept(client: Connection, setting: object) -> BaseProcess | None:
    *request, its_setting = client.recv()
    client.send(its_setting == setting)
    if its_setting != setting:
        return None
    outputs = [recv_handle(client) for _ in OUTPUTS]
    job = multiprocessing.get_context("fork").Process(target=_job, args=(*request, outputs))
    job.start()
    for output in outputs:
        os.close(output)
    return job


def _serve(folder: Path, setting: object) -> None:
    listener, jobs = socket.socket(socket.AF_UNIX), dict[Connection, BaseProcess]()
    listener.bind(str(folder / "socket"))
    listener.listen()
    while True:
        ready = wait([listener, *jobs, *(job.sentinel for job in jobs.values())])
        for client, job in list(jobs.items()):
            if job.sentinel in ready or client in ready:
                if job.sentinel not in ready:  # its client was stopped
                    _kill(job.pid)
                jobs.pop(client).join()
                code = job.exitcode or 0
                with client, contextlib.suppress(OSError):
                    client.send(code if code >= 0 else 128 - code)
        if listener in ready:
            client = Connection(listener.accept()[0].detach())
            with contextlib.suppress(OSError, EOFError):
                if started := _accept(client, setting):
                    jobs[client] = started


def main(folder: Path, shell: int, libraries: Sequence[str]) -> None:
    import psutil

    from akv.compiled import load_librosa

    def end(*_: object) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        _kill(os.getpid())

    def end_with_the_shell(*_: object) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            if watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
                return
        end()

    watched, setting = psutil.Process(shell), _setting(dict(os.environ))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, end)
    signal.signal(signal.SIGALRM, end_with_the_shell)
    signal.setitimer(signal.ITIMER_REAL, POLL_SECONDS, POLL_SECONDS)  # a timer, as it must also interrupt an import
    try:
        gc.disable()
        load_librosa()
        for name in (*LIBROSA, *LIBRARIES, *libraries):
            import_module(name)
        gc.freeze()  # or each job's collections would walk, and so copy, all of it
        gc.enable()
        _serve(folder, setting)
    finally:
        end()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
