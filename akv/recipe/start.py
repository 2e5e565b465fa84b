"""Before a run or a lone step: settle the settings and the launcher, check the input, and tell the shell."""

import fcntl
import json
import os
import secrets
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from akv.conversion.options import GRIFFIN_LIM
from akv.errors import AkvError
from akv.files import read_json, write_json
from akv.kaldi import JOBS
from akv.nn.gpus import visible_gpus
from akv.progress import note
from akv.recipe.signatures import Signatures
from akv.recipe.stamp import STAMP
from akv.recipe.step import HASHES, Run
from akv.settings import SMALL, SMALL_CYCLEGAN, Settings, flatten, load_settings, with_absolute_paths
from akv.threads import cores

LAUNCHERS = {"local": "akv-launch", "slurm": "akv-launch --slurm"}
LAUNCHER_CONFS = {"slurm.pl": "conf/slurm.conf", "queue.pl": "conf/queue.conf"}
LOCK_WAIT_SECONDS = 5  # the jobs of a run that was just killed take a moment to follow it
CLUSTER_THREADS = 8
LAST_RUN = Path(".akv/run.json")


@dataclass(frozen=True)
class Options:
    recipe: Path
    conf: str | None
    overrides: Sequence[str]
    nj: int | None
    cmd: str
    device: str
    stage: int | None = None
    stop_stage: int | None = None
    data: Path | None = None
    work: Path | None = None
    folds: int | None = None
    variant: str | None = None

    def resume_command(self) -> str:
        given = {"conf": self.conf, "data": self.data, "work": self.work, "variant": self.variant, "folds": self.folds}
        given |= {"nj": self.nj, "cmd": self.cmd, "device": self.device, "stop-stage": self.stop_stage}
        unsaid = {"cmd": "local", "device": "auto"}
        pairs = [(flag, value) for flag, value in given.items() if value != unsaid.get(flag)]
        pairs += [("set", override) for override in self.overrides]
        program = [os.environ["AKV_INVOKED_AS"]] if os.environ.get("AKV_INVOKED_AS") else ["akv", "run"]
        return shlex.join([*program, *(word for flag, value in pairs for word in (f"--{flag}", str(value)))])


def _launcher(cmd: str, recipe: Path) -> list[str]:
    """With absolute paths, as it runs inside each step's folder."""
    program, *arguments = shlex.split(LAUNCHERS.get(cmd, cmd)) or [""]
    found = shutil.which(program, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    if found is None or ("--slurm" in arguments and not shutil.which("sbatch")):
        raise AkvError(f"--cmd {cmd}: {'sbatch' if found else program} was not found")
    usual = LAUNCHER_CONFS.get(Path(found).name)
    if usual and "--config" not in arguments and (os.path.isfile(usual) or (recipe / usual).is_file()):
        arguments += ["--config", usual]
    places = ([str(base / word) for base in (Path.cwd(), recipe) if (base / word).is_file()] for word in arguments)
    return [os.path.abspath(found), *(files[0] if files else word for word, files in zip(arguments, places))]


def _device(asked: str, local: bool) -> str:
    """A cluster's head node cannot know what its workers have, so there `auto` means cpu."""
    if not local or asked == "cpu" or (asked == "auto" and not shutil.which("nvidia-smi")):
        return "cuda" if asked == "cuda" else "cpu"
    from akv.nn.compute import Compute

    return Compute.choose(asked).device.type


def _assignments(values: dict[str, Any]) -> str:
    lines = []
    for name, value in values.items():
        if isinstance(value, list):
            lines.append(f"{name}=({shlex.join(map(str, value))})")
        elif not isinstance(value, dict) and name.isidentifier():
            lines.append(f"{name}={shlex.quote('' if value is None else str(value))}")
    return "\n".join(lines)


def describe(options: Options, settings: Settings) -> dict[str, Any]:
    """The facts that every step gets. In `shell`, each setting is a variable: ivector.dim is $ivector_dim."""
    launcher = _launcher(options.cmd, options.recipe.absolute())
    local = "--slurm" not in launcher and Path(launcher[0]).name in ("akv-launch", "run.pl")
    wants_gpu = len(settings.datasets) > 1 or any(settings.feature(name).trains_on_gpu for name in settings.features)
    device = _device(options.device, local) if wants_gpu or options.device == "cuda" else "cpu"
    nj, tree = options.nj or cores(), settings.model_dump(mode="json")
    if local and device == "cuda" and len(settings.datasets) > 1 and settings.gan.processes > len(visible_gpus()):
        raise AkvError(f"gan.processes is {settings.gan.processes}, but there are {len(visible_gpus())} GPU(s)")
    variables = {key.replace(".", "_"): value for key, value in flatten(tree)} | {
        "launcher": launcher,
        "nj": nj,
        "network_nj": min(nj, len(visible_gpus())) if local and device == "cuda" else nj,
        "threads": cores() if local else min(nj, CLUSTER_THREADS),
        "device": device,
        "gpu": int(device == "cuda"),
        "converter_vocodes": int(settings.conversion.vocodes),
        "converter_gpu": int(device == "cuda" and settings.conversion.uses_gpu),
        "judge": settings.encoder_name or "",
        "kaldi_jobs": JOBS,
        "python": sys.executable,
        "own_embeddings": len(settings.embeddings),
    }
    facts = {"recipe": str(options.recipe.absolute()), "settings": tree, "shell": _assignments(variables)}
    return facts | {"forks": local and wants_gpu and device == "cpu"}


def facts_alone(recipe: Path, **given: Any) -> str:
    """For a step that is run by itself."""
    options = Options(recipe.absolute(), **given)
    settings = load_settings(options.conf, options.overrides, options.recipe)
    return json.dumps(describe(options, with_absolute_paths(settings, options.recipe)))


def _lock(work: Path) -> None:
    """Held until this process ends. run.sh then takes the same lock for the rest of the run."""
    (work / ".akv").mkdir(parents=True, exist_ok=True)
    descriptor, deadline = os.open(work / ".akv/lock", os.O_CREAT | os.O_RDWR), time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise AkvError(f"{work} is in use by another run; wait for it, or choose another --work") from None
            time.sleep(0.1)


def _enter(work: Path, data: Path | None, inputs: list[Path]) -> dict[str, Any]:
    """Returns what is recorded of the last run there."""
    if set("|\n") & set(str(work)):
        raise AkvError(f"{work}: Kaldi cannot read a path that holds '|' or a line break; choose another --work")
    for folder in {Path(os.path.realpath(folder)) for folder in {path.parent for path in inputs}}:
        if any((parent / STAMP).exists() for parent in (folder, *folder.parents) if work in parent.parents):
            raise AkvError(f"{folder} holds input, but this run writes there; choose another --work")
    _lock(work)
    os.chdir(work)
    previous = read_json(LAST_RUN) if LAST_RUN.exists() else {}
    if previous.get("data") and not data:
        raise AkvError(f"{work} holds a run on {previous['data']}; give that --data again, or another --work")
    return previous


def _meaning_of_small(*works: Path) -> str:
    """A work directory from when small.yaml meant the CycleGAN on mels keeps that meaning, and so its converters."""
    for work in (work for work in works if (work / LAST_RUN).exists()):
        last = read_json(work / LAST_RUN)
        trained = last["settings"]["conversion"]["method"] == "cyclegan" and (work / "exp/conversion").is_dir()
        return last.get("small", SMALL_CYCLEGAN if trained else SMALL)
    return SMALL


def start(options: Options) -> str:
    """Shell code that sets the variables of run.sh."""
    from akv.corpus.corpus import ORIGIN_NOTICES, Corpus
    from akv.corpus.datadir import COMPLETE, read_corpus
    from akv.corpus.stage import corpus_files
    from akv.protocol.split import split_corpus

    recipe, invoked_from, data = options.recipe.absolute(), Path.cwd(), options.data and options.data.absolute()
    if options.stop_stage is not None and (options.stage or 0) > options.stop_stage:
        raise AkvError("--stage is after --stop-stage, so nothing would run")
    if not (recipe / "steps/lib").is_dir():
        raise AkvError(f"{recipe} is a copy of an earlier release's recipe; make a new one with `akv recipe`")
    conf = options.conf or (None if data else str(recipe / "egs/demo/conf.yaml"))
    main = (options.work or Path("work", data.resolve().name if data else "demo")).resolve()
    work = main / "variants" / options.variant if options.variant else main
    small = _meaning_of_small(work, main)
    settings = with_absolute_paths(load_settings(conf, options.overrides, recipe, small), recipe)
    corpus = read_corpus(data, COMPLETE) if data else Corpus({}, origin="simulated")
    if data and options.stop_stage != 0 and not settings.split.folder:
        split_corpus(corpus, settings.split.ratios, settings.split.seed)  # too few families: say so before decoding
    facts, files = describe(options, settings), corpus_files(corpus, data) if data else []
    if facts["forks"]:
        libraries = [name for feature in settings.features for name in settings.feature(feature).slow_imports]
        facts["warm"] = {"folder": f"{tempfile.gettempdir()}/akv-{secrets.token_hex(8)}", "libraries": libraries}
    if options.variant:
        facts["related_runs"] = [str(path) for path in (main, *sorted(main.glob("variants/*"))) if path != work]
    named = [Path(v, "*") for _, v in flatten(facts["settings"]) if isinstance(v, str) and os.path.isabs(v)]
    previous = _enter(work, data, [*files, *named, *(Path(path) for path in settings.embeddings.values())])
    signatures = Signatures(HASHES)
    facts |= {"first_stage": options.stage, "corpus": signatures.files(files)}
    signatures.save()
    if "units" in previous and Path(".akv/stamps").is_dir():
        from akv.old_work import migrate

        migrate(previous, Run(json.dumps(facts)))
    write_json(LAST_RUN, {"data": data and str(data), "settings": facts["settings"], "small": small})
    print(f"Working in {work}. {ORIGIN_NOTICES[corpus.origin]}".strip(), file=sys.stderr)
    converts, asks_for_vocoder = len(settings.datasets) > 1, settings.vocoder.model != GRIFFIN_LIM
    if converts and not settings.conversion.vocodes and (asks_for_vocoder or settings.conversion.resynthesised):
        note(f"{settings.conversion.method} uses no vocoder and resynthesises nothing; {SMALL_CYCLEGAN} does both")
    variables = {
        "work": work,
        "data": data,
        "invoked_from": invoked_from,
        "first_stage": options.stage or 0,
        "last_stage": sys.maxsize if options.stop_stage is None else options.stop_stage,
        "folds": options.folds or 0,
        "datasets": settings.datasets,
        "fitted_features": [name for name in settings.features if settings.feature(name).is_fitted()],
        "AKV_COMMAND": options.resume_command(),
        "AKV_RUN": json.dumps(facts),
    }
    return f"{facts['shell']}\n{_assignments(variables)}"
