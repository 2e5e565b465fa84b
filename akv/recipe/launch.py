"""A job launcher with the contract of Kaldi's run.pl, on this machine or through Slurm."""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

USAGE = "akv-launch [--slurm] [--mem M] [--gpu N] [--num-threads N] [JOB=1:N] LOG command..."


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _job(name: str | None, number: int, log: str, words: list[str]) -> tuple[Path, str]:
    """One job's log and shell line. As in run.pl, an argument with no space may be shell syntax, such as `|`."""
    if name:
        placeholder = re.compile(rf"(?<![A-Za-z0-9]){name}(?![A-Za-z0-9])")
        log, *words = (placeholder.sub(str(number), word) for word in (log, *words))
    return Path(log), " ".join(word if re.fullmatch(r"\S+", word) else shlex.quote(word) for word in words)


def _run(log: Path, line: str) -> bool:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as file:
        print(f"# {line}\n# Started at {time.ctime()}", file=file, flush=True)
        bash = ["bash", "-o", "pipefail", "-c", line]
        code = subprocess.run(bash, stdin=subprocess.DEVNULL, stdout=file, stderr=file, close_fds=False).returncode
        print(f"# Ended (code {code}) at {time.ctime()}", file=file)
    return code == 0


def _submit(options: argparse.Namespace, name: str | None, numbers: range, log: str, words: list[str]) -> list[bool]:
    """One array job, each task of which is this launcher running one job."""
    logs = [_job(name, number, log, words)[0] for number in numbers]
    for path in logs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
    own = [f'{name}="$SLURM_ARRAY_TASK_ID"'] if name else []
    task = " ".join([shlex.join([sys.executable, "-m", "akv.recipe.launch"]), *own, shlex.join([log, *words])])
    command = ["sbatch", "--parsable", "--wait", "--job-name=akv", f"--array={numbers[0]}-{numbers[-1]}"]
    command += [f"--cpus-per-task={options.num_threads}", f"--output={logs[0].parent}/slurm.%a.out", *options.sbatch]
    command += [f"--mem-per-cpu={options.mem}"] * bool(options.mem) + [f"--gres=gpu:{options.gpu}"] * bool(options.gpu)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with subprocess.Popen([*command, f"--wrap={task}"], stdout=subprocess.PIPE, text=True) as sbatch:
        assert sbatch.stdout
        submitted = sbatch.stdout.readline().strip().partition(";")[0]
        try:
            sbatch.wait()
        finally:
            if submitted and sbatch.poll() != 0:  # interrupted: no job may go on writing
                subprocess.run(["scancel", "--quiet", submitted])
    return [path.exists() and "\n# Ended (code 0)" in path.read_text(errors="replace") for path in logs]


def main() -> int:
    parser = argparse.ArgumentParser(usage=USAGE, description=__doc__, allow_abbrev=False)
    parser.add_argument("--slurm", action="store_true", help="submit through sbatch")
    parser.add_argument("--sbatch", action="append", default=[], help="an option for sbatch: --sbatch=--partition=long")
    parser.add_argument("--mem", help="memory for each CPU (Slurm only)")
    parser.add_argument("--gpu", type=int, default=0, help="GPUs for each job (Slurm only)")
    parser.add_argument("--num-threads", "--num_threads", type=int, default=1)
    parser.add_argument("--max-jobs-run", "--max_jobs_run", type=int, help="default: as many as the cores allow")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    name, numbers, words = None, range(1, 2), options.words
    if words and (array := re.fullmatch(r"(\w+)=(\d+)(?::(\d+))?", words[0])):
        name, numbers, words = array[1], range(int(array[2]), int(array[3] or array[2]) + 1), words[1:]
    if len(words) < 2 or not numbers:
        parser.error("expected a range that is not empty, a log and a command")
    jobs = [_job(name, number, words[0], words[1:]) for number in numbers]
    if len({log for log, _ in jobs}) < len(jobs):
        parser.error(f"the log's name must hold {name}")
    try:
        if options.slurm:
            succeeded = _submit(options, name, numbers, words[0], words[1:])
        else:
            with ThreadPoolExecutor(options.max_jobs_run or max(1, cores() // options.num_threads)) as pool:
                succeeded = list(pool.map(lambda job: _run(*job), jobs))
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        sys.exit(f"akv-launch: {error}")
    if failed := [log for (log, _), success in zip(jobs, succeeded) if not success]:
        print(f"akv-launch: {len(failed)} of {len(jobs)} jobs failed; see {failed[0]}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
