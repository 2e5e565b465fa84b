"""`akv prepare table` on spreadsheets as people save them."""

import csv
import io
import unicodedata

import openpyxl
import pytest
from helpers import ROOT, akv
from hypothesis import given
from hypothesis import strategies as st

from akv.corpus.datadir import read_corpus
from akv.corpus.family import KinPair
from akv.corpus.importers import import_kan_av, import_tables
from akv.corpus.roles import parse_relation
from akv.errors import AkvError

TEMPLATE = ROOT / "egs" / "template"
CLIPS, KIN = (list(csv.reader((TEMPLATE / name).read_text().splitlines())) for name in ("clips.csv", "kin.csv"))


def save(path, rows, delimiter=",", bom=False, newline="\n", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=quoting).writerows(rows)
    path.write_bytes(text.getvalue().encode("utf-8-sig" if bom else "utf-8"))
    return path


def imported(folder, clips=CLIPS, kin=KIN, **style):
    return import_tables(save(folder / "clips.csv", clips, **style), save(folder / "kin.csv", kin, **style))[0]


def test_the_template(tmp_path):
    akv("prepare", "table", TEMPLATE / "clips.csv", TEMPLATE / "kin.csv", tmp_path / "data")
    corpus = read_corpus(tmp_path / "data")
    assert corpus.summary() == "8 clips, 7 people, 6 kin pairs in 2 families"
    assert corpus.names["Sœur_B"] == "Sœur B" and corpus.families["Cousin_B"] == corpus.families["Frère_B"]
    assert corpus.clips["Mother_A#mother_A"].age == 57.5
    from_families = import_tables(TEMPLATE / "clips.csv", TEMPLATE / "families.csv")[0]
    assert sorted(from_families.kin) == sorted(corpus.kin)


@given(
    style=st.fixed_dictionaries(
        {
            "delimiter": st.sampled_from(",;\t"),
            "bom": st.booleans(),
            "newline": st.sampled_from(["\n", "\r\n", "\r"]),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        }
    ),
    title=st.booleans(),
    order=st.permutations(range(4)),
    spell=st.sampled_from([str.upper, str.title, " {} ".format, lambda text: unicodedata.normalize("NFD", text)]),
)
def test_any_way_of_saving_gives_the_same_corpus(tmp_path_factory, style, title, order, spell):
    folder = tmp_path_factory.mktemp("tables")
    rows = [
        [path, who, age.replace(".", ","), spell({"m": "male", "f": "F"}[sex])] for path, who, age, sex in CLIPS[1:]
    ]
    clips = [[row[n] for n in order] + ["note"] for row in [[spell(cell) for cell in CLIPS[0]], *rows]]
    above = [["Voices, 2nd round"], []] * title
    kin = [*above, *([spell(cell) for cell in row] for row in KIN), ["", "", ""]]
    assert imported(folder, [*above, *clips[:3], [], *clips[3:]], kin, **style) == imported(folder)


def test_xlsx(tmp_path):
    book = openpyxl.Workbook()
    for sheet, rows in ((book.active, CLIPS), (book.create_sheet(), KIN)):
        for row in [["A title"], [], *rows]:
            sheet.append([float(cell) if cell[0].isdigit() else cell for cell in row])
    book.save(tmp_path / "both.xlsx")
    assert import_tables(tmp_path / "both.xlsx", tmp_path / "both.xlsx")[0] == imported(tmp_path)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("fs", "a b FS"), ("Father - Son", "a b FS"), ("Son,Father", "b a FS"), ("daughter/mother", "b a MD"),
        ("sisters", "a b SS"), ("Sister,Brother", "a b BS"), ("parent child", "a b FD"), ("siblings", "a b BS"),
        ("half-brother", None), ("grandfather-grandson", None), ("mother-in-law", None), ("Spouse", None),
    ],
)  # fmt: skip
def test_relations(text, expected):
    assert parse_relation("a", "b", text, {"a": "m", "b": "f"}) == (expected and KinPair(*expected.split()))


@pytest.mark.parametrize(
    "clip, pair, message",
    [
        (["x.wav", "Son A", "1984", "m"], [], r"clips\.csv:10: '1984' is not an age"),
        (["x.wav", "Son A", "30", "f"], [], "both male and female"),
        (["x.wav", "New", "30", "1"], [], "'1' is not a sex"),
        (["x.wav", "Frere B", "30", "m"], [], "one person"),
        (["x.wav", "Doe", "John", "30", "m"], [], "more cells than the header"),
        (["audio/son A.flac", "Father A", "30", "m"], [], "another speaker"),
        ([], ["Son A", "Father A", "FS"], r"kin\.csv:9: .* contradicts"),
        ([], ["Son A", "Cousin B", "father"], "who is whose"),
        ([], ["Son A", "Cousin B", "friend"], "unknown relation"),
    ],
)
def test_ambiguity_is_refused_with_file_line_and_cause(tmp_path, clip, pair, message):
    with pytest.raises(AkvError, match=message):
        imported(tmp_path, [*CLIPS, clip], [*KIN, pair])


def test_a_path_in_a_table_never_becomes_a_command(tmp_path):
    clips = save(tmp_path / "clips.csv", [*CLIPS, ["touch ran |", "Son A", "30", "m"]])
    assert "rename" in akv("prepare", "table", clips, TEMPLATE / "kin.csv", tmp_path / "data", ok=False)
    assert not (tmp_path / "data/wav.scp").exists()


def test_a_table_past_the_limit_is_refused(tmp_path):
    (tmp_path / "big.csv").write_text("\n" * 1_000_002)
    with pytest.raises(AkvError, match="1,000,000 rows"):
        import_tables(tmp_path / "big.csv", TEMPLATE / "kin.csv")


def test_kan_avs_quirks_and_corrections(tmp_path):
    people = [["X", "Male"], ["X_Jr", "Male"], ["X-Y", "Male"]]
    save(tmp_path / "new_genders.csv", [["Name", "Gender"], *people, people[0]])
    clips = [[f"B/{name}/5(2).wav", name, "english", sex, "5"] for name, sex in people]
    save(tmp_path / "new_audio_samples.csv", [["fname", "label", "language", "gender", "age"], *clips])
    kin = [["X", "X_Jr", "Father", "Son"]] * 2 + [["X", "X-Y", "Father", "Daughter"], ["Z", "X", "Sister", "Brother"]]
    save(tmp_path / "new_kin_relationships.csv", [["Subject 1", "Subject 2", "Relationship1", "Relationship2"], *kin])
    corpus, notes = import_kan_av(tmp_path, tmp_path)
    assert [corpus.clips[key].speaker for key in sorted(corpus.clips)] == ["X", "X-Y", "X_Jr"]
    assert len(corpus.kin) == 2 and corpus.relatives == [("Z", "X")]
    assert [sum(word in note for note in notes) for word in ("repeats", "conflicts", "has no audio")] == [2, 1, 1]
    corpus, notes = import_kan_av(tmp_path, tmp_path, save(tmp_path / "fix.csv", [["name", "sex"], ["X-Y", "f"]]))
    assert corpus.sexes["X-Y"] == "f" and not any("conflicts" in note for note in notes)
