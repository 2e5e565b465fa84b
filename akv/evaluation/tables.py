"""The results in the layout of the paper's Table I, as text, Markdown, LaTeX and CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from akv.corpus.family import RELATIONS

Results = dict[str, Any]
METRICS = ("accuracy", "eer", "auc", "min_dcf", "cllr", "min_cllr")
CONTROLS = {"ages_and_sexes": "ages and sexes alone", "shuffled_families": "families shuffled"}


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"


def with_interval(entry: Results, name: str) -> str:
    low, high = entry[f"{name}_interval"]
    return f"{percent(entry[name])} [{percent(low)}, {percent(high)}]"


def main_table(results: Results) -> list[list[str]]:
    """A header and a row for each system. Each relation's heading carries its share of the trials."""
    first = results["systems"][0]
    total = sum(group["trials"] for group in first["by_relation"].values()) or 1
    shares = [f"{r} ({first['by_relation'].get(r, {}).get('trials', 0) / total:.0%})" for r in RELATIONS]
    rows = [["Audio", "Back end", "Feature", "Accuracy", *shares, "EER", "AUC", "minDCF", "Cllr"]]
    for system in results["systems"]:
        relations = [percent(system["by_relation"].get(relation, {}).get("accuracy")) for relation in RELATIONS]
        names = [system["dataset"], system["backend"], system["feature"] + " *" * (system["name"] == results["best"])]
        others = [f"{system[name]:.3f}" for name in ("auc", "min_dcf", "cllr")]
        rows.append([*names, with_interval(system, "accuracy"), *relations, with_interval(system, "eer"), *others])
    return rows


def markdown_table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return ["| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |" for row in ruled]


def describe_conversion(name: str, check: Results) -> str:
    judged, eer = (
        f"{percent(check[f'{what}_before'])} -> {percent(check[f'{what}_after'])} %"
        for what in ("judged_target", "speaker_eer")
    )
    return f"Conversion of {name} ({check['people']} unseen people): judged in the target {judged}, speaker EER {eer}."


def _describe_control(title: str, control: Results | None) -> str:
    if control is None:
        return f"Control, {title}: too few people."
    warning = " ABOVE CHANCE: these trials can be partly solved without hearing kinship."
    return f"Control, {title}: accuracy {with_interval(control, 'accuracy')} %." + warning * (
        control["accuracy_interval"][0] > 0.5
    )


def findings(results: Results) -> list[str]:
    best = next(system for system in results["systems"] if system["name"] == results["best"])
    lines = [
        f"Best on dev (*): {best['name']}. On test ({best['families']} families, {best['trials']:,} trials): "
        f"accuracy {with_interval(best, 'accuracy')} %, EER {with_interval(best, 'eer')} %."
    ]
    lines += [_describe_control(title, results["controls"][key]) for key, title in CONTROLS.items()]
    lines += [describe_conversion(name, check) for name, check in results["conversion"].items()]
    if results["no_conversion"]:
        lines.append(f"No audio was converted: {results['no_conversion']}.")
    if results["excluded"]:
        lines.append(
            f"{len(results['excluded'])} unusable clip(s) were left out of every system; the report lists them."
        )
    return lines


def markdown(results: Results) -> list[str]:
    notice = [f"**{results['notice']}**", ""] if results["notice"] else []
    legend = "Test set. Accuracy at the dev threshold and EER are in %, with 95 % intervals over families."
    table = markdown_table(main_table(results))
    return ["# Results", "", *notice, legend, "", *table, "", *(f"- {line}" for line in findings(results))]


def latex(results: Results) -> list[str]:
    header, *rows = main_table(results)
    lines = [" & ".join(row).replace("%", r"\%").replace("_", r"\_") + r" \\" for row in (header, *rows)]
    opening = [f"% {results['notice']}"] * bool(results["notice"]) + [
        rf"\begin{{tabular}}{{lll{'r' * (len(header) - 3)}}}"
    ]
    return [*opening, r"\hline", lines[0], r"\hline", *lines[1:], r"\hline", r"\end{tabular}"]


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """A spreadsheet would run text that starts like a formula, so such text gets a leading apostrophe."""
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(
        [
            f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
            for cell in row
        ]
        for row in rows
    )
    return out.getvalue().removesuffix("\n")


def results_csv(results: Results) -> str:
    bounds = [f"{name}_{end}" for name in ("accuracy", "eer") for end in ("low", "high")]
    rows: list[list[object]] = [["origin", "dataset", "backend", "feature", *METRICS, *bounds, *RELATIONS]]
    for system in results["systems"]:
        numbers = [*(system[name] for name in METRICS), *system["accuracy_interval"], *system["eer_interval"]]
        numbers += [system["by_relation"].get(relation, {}).get("accuracy") for relation in RELATIONS]
        names = [results["origin"], system["dataset"], system["backend"], system["feature"]]
        rows.append([*names, *(None if number is None else round(number, 5) for number in numbers)])
    return csv_text(rows)
