"""One self-contained HTML page, and the same table as Markdown, LaTeX and CSV."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np
import yaml

from akv.corpus.audio import encode_wav
from akv.evaluation import tables
from akv.evaluation.figures import spectrogram_figure
from akv.files import write_bytes, write_json, write_lines


@dataclass(frozen=True)
class Example:
    """One clip in each version of the audio."""

    title: str
    clips: Mapping[str, np.ndarray]


def _data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def write_report(results: tables.Results, figures: Mapping[str, bytes], examples: list[Example], out: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("akv.evaluation"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "png": lambda content: _data_url(content, "image/png"),
        "wav": lambda samples: _data_url(encode_wav(samples), "audio/wav"),
        "spectrograms": spectrogram_figure,
        "percent": tables.percent,
        "interval": tables.with_interval,
    }
    page = environment.get_template("report.html").render(
        results=results,
        table=tables.main_table(results),
        findings=tables.findings(results),
        controls=tables.CONTROLS,
        figures=figures,
        examples=examples,
        settings=yaml.safe_dump(results["settings"], sort_keys=False, allow_unicode=True, default_flow_style=None),
    )
    for name, content in figures.items():
        write_bytes(out / f"{name}.png", content)
    write_lines(out / "report.html", [page])
    write_lines(out / "RESULTS.md", tables.markdown(results))
    write_lines(out / "results.tex", tables.latex(results))
    write_lines(out / "results.csv", [tables.results_csv(results)])
    write_json(out / "results.json", results)
