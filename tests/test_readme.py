"""The README's commands and Python, on the miniature run in place of the demo."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from helpers import ROOT

from akv.corpus.datadir import read_corpus

README = (ROOT / "README.md").read_text()


def block(heading, language):
    return re.search(rf"^## {heading}\n.*?^```{language}\n(.*?)^```", README, re.MULTILINE | re.DOTALL)[1]


def run(script, folder):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_two_spreadsheets_become_a_split_in_a_copy_of_the_recipe(miniature, tmp_path):
    folder, corpus = tmp_path / "recipe", read_corpus(miniature.home / "data")
    run("akv recipe recipe", tmp_path)
    clips = [[clip.path, clip.speaker, clip.age, corpus.sexes[clip.speaker]] for clip in corpus.clips.values()]
    tables = {
        "clips": [["path", "speaker", "age", "sex"], *clips],
        "kin": [["speaker1", "speaker2", "relation"], *corpus.kin],
    }
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w") as file:
            csv.writer(file).writerows(rows)
    # The later stages, at the miniature's sizes, are in test_recipe.py.
    output = run(block("Your own corpus", "sh").rstrip() + " --stop-stage 1", folder)
    assert "95 clips, 48 people, 60 kin pairs" in output and (folder / "work/mine/data/splits/test/trials").exists()


def test_verifying_two_recordings(miniature, tmp_path):
    shutil.copytree(miniature.work / "exp/model", tmp_path / "work/demo/exp/model")
    for name, clip in (("a.wav", "1_dad-0"), ("b.wav", "1_one-0")):
        shutil.copy(miniature.home / "data/audio files" / f"{clip} (é).wav", tmp_path / name)
    (tmp_path / "example.py").write_text(block("Two recordings", "python"))
    by_command = run(block("Two recordings", "sh"), tmp_path)
    assert by_command.startswith("Decision: ") and by_command == run("python example.py", tmp_path)


def test_every_link_in_the_manual_leads_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("egs/*/README.md")):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (page, anchor)
