import pytest
from helpers import ROOT

from akv.errors import AkvError
from akv.settings import load_settings


@pytest.mark.parametrize(
    "conf", [*ROOT.glob("conf/*.yaml"), *ROOT.glob("egs/*/conf.yaml")], ids=lambda p: "/".join(p.parts[-2:])
)
def test_every_conf_is_valid_and_only_the_papers_matches_sex_alone(conf):
    is_paper = conf.name == "paper.yaml" or conf.parent.name == "kan_av"
    assert (load_settings(str(conf)).trials.age_tolerance is None) == is_paper


def test_layers_apply_in_order(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: small.yaml\ngan: {steps: 7, generator_rate: 1e-3}\n")
    gan = load_settings(str(tmp_path / "mine.yaml"), ["gan.steps=9"]).gan
    assert (gan.steps, gan.generator_rate, gan.width, gan.batch) == (9, 0.001, 16, 1)


@pytest.mark.parametrize(
    "override, message",
    [
        ("ages.young_bellow=13", "did you mean 'ages.young_below'"),
        ("young_below=13", "did you mean 'ages.young_below'"),
        ("gan.steps=many", "gan.steps: .* integer"),
        ("gan.steps", "KEY=VALUE"),
        ("ages.young_below=80", "must not exceed"),
        ("conversion.sources.extra={ages: [middle]}", "must not overlap"),
    ],
)
def test_a_bad_setting_is_named(override, message):
    with pytest.raises(AkvError, match=message):
        load_settings(overrides=[override])
