import gzip
import io
import json
import sys
from pathlib import Path

import polars as pl
import pytest
from conftest import MOSTRA, ROOT

POLICY = "param w: number in [0, 9] = 0\nsim + w * boost\n"
CLEAN = "session,id,sim,boost\ns,007,0.25,true\ns,NA,0.5,false\nt,9007199254740993,1,false\n"


@pytest.fixture(autouse=True)
def files(policyc):
    Path("a.policy").write_text(POLICY)
    Path("a.csv").write_text(CLEAN)


def test_run_passes_columns_through_unchanged(policyc):
    assert policyc("run", "a.policy", "a.csv", "-k", 1, "--set", "w=2").out == (
        "session,id,sim,boost,policy_rank,policy_score\ns,007,0.25,true,1,2.25\nt,9007199254740993,1,false,1,1.0\n"
    )


@pytest.mark.parametrize("source", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize("target", ["csv", "parquet", "jsonl"])
def test_every_format_to_every_other(policyc, source, target):
    frame = pl.read_csv(CLEAN.encode(), schema_overrides={"id": pl.String})
    frame.write_parquet("a.parquet")
    frame.write_ndjson("a.jsonl")
    assert policyc("run", "a.policy", f"a.{source}", "-o", f"out.{target}").code == 0
    read = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}[target]
    assert read(f"out.{target}").rows() == [
        ("s", "NA", 0.5, False, 1, 0.5),
        ("s", "007", 0.25, True, 2, 0.25),
        ("t", "9007199254740993", 1, False, 1, 1),
    ]


def test_json_lines_keep_their_shape(policyc):
    rows = [{"sim": 1, "boost": 0, "id": 10**30, "x": {"a": [1]}}, {"sim": 0.5, "boost": True, "id": "b"}]
    Path("a.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    policyc("run", "a.policy", "a.jsonl", "-o", "out.jsonl")
    assert [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()] == [
        row | {"policy_rank": n, "policy_score": row["sim"]} for n, row in enumerate(rows, 1)
    ]
    policyc("run", "a.policy", "a.jsonl", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet").select("id", "x").rows() == [(str(10**30), {"a": [1]}), ("b", None)]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("boost", "boost,mix").replace("e\n", 'e,12" mix\n'),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("session,id,sim,boost", "Session,id, SIM ,Boost")
        .replace("true", "Yes")
        .replace("false", "FALSE"),
        "\n" + CLEAN.replace("\nt,", "\n\n,,,\nt,") + "\n\n",
        CLEAN.replace("\n", ",,\n"),
    ],
)
def test_a_file_as_people_save_it(policyc, content):
    Path("b.csv.gz").write_bytes(gzip.compress(content.encode()))
    ranked = pl.read_csv(policyc("run", "a.policy", "b.csv.gz", "--set", "w=1").out.encode(), infer_schema=False)
    assert ranked.select("id", "policy_score").rows() == [("007", "1.25"), ("NA", "0.5"), ("9007199254740993", "1.0")]


def test_sets_vectors_and_contexts_in_a_csv_file(policyc):
    Path("a.policy").write_text('signal t: set\nsignal v: vector[2]\ncontext q: vector[2]\n("a" in t) + dot(v, q)')
    Path("a.csv").write_text('t,v\n"[""a""]","[1, 2]"\n[],"[3, 4]"\n')
    out = policyc("run", "a.policy", "a.csv", "--set", "q=[0, 1]").out
    assert pl.read_csv(io.StringIO(out))["policy_score"].to_list() == [4, 3]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "b.csv",
            'sim,boost,x\n0,1,"a\nb"\n\n7,0,c\n',
            "b.csv, row 2 (line 5): `sim` is 7.0, outside its range [-1, 1]",
        ),
        ("b.csv", "sim,boost\n0,1\nhigh,0\n", "row 2 (line 3): `sim` is the text 'high', not a number"),
        ("b.csv", "sim,boost\n0,\n", "row 1 (line 2): `boost` is empty"),
        ("b.csv", "simm,boost\n0,1\n", "there is no column `sim`; did you mean `simm`?"),
        ("b.csv", "Sim,SIM,boost\n0,1,1\n", "`sim` could be any of the columns `Sim`, `SIM`"),
        ("b.csv", "sim,sim,boost\n0,1,1\n", "two columns are named `sim`"),
        ("b.csv", "sim,boost\n0,1\n0,5,1\n", "line 3 has 3 cells"),
        ("b.csv", "sim,boost,x\n0,1,a\n0,1", "line 3 has 2 cells"),
        ("b.csv", 'sim,boost,x\n0,1,"Heroes" live\n', "line 2 is not CSV"),
        ("b.csv", "x;sim;boost\n0,5;1.000;1\n", "use one decimal mark"),
        ("b.jsonl", '{"sim": 0, "boost": 1}\n{"sim": 0, "Boost": 1}', "`boost` could be any of"),
        ("b.csv", "sim;boost\n0,5;1\n0.5;1\n", "use one decimal mark"),
        ("b.csv", "sim,boost\n\x1b[2J,1\n", "'\\x1b[2J'"),
        ("b.csv", "sim,boost\né,1\n".encode("latin-1"), "line 2 is not UTF-8"),
        ("b.csv", "", "the file is empty"),
        ("b.jsonl", '{"sim": 0, "boost": 1}\n\n{"sim": "0.5", "boost": 1}\n', "row 2 (line 3): `sim` is the text"),
        ("b.jsonl", '{"sim": 0, "boost": 1}\n{"sim', "line 2 is not JSON"),
        ("b.parquet", "PAR1", "cannot be read as parquet"),
        ("b.dat", "", "cannot tell the format"),
    ],
)
def test_bad_data_is_named_and_the_output_is_left_alone(policyc, name, content, message):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    Path("out.csv").write_text("precious")
    finished = policyc("run", "a.policy", name, "-o", "out.csv")
    assert (finished.code, finished.out, Path("out.csv").read_text()) == (1, "", "precious")
    assert message in finished.err


def test_a_failed_write_leaves_the_output_alone(policyc, monkeypatch):
    def fill_the_disk(table, file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pl.DataFrame, "write_csv", fill_the_disk)
    Path("out.csv").write_text("precious")
    assert policyc("run", "a.policy", "a.csv", "-o", "out.csv").err == "error: out.csv: No space left on device\n"
    assert {path.name: path.read_text() for path in Path().iterdir()}.keys() == {"a.csv", "a.policy", "out.csv"}
    assert Path("out.csv").read_text() == "precious"


@pytest.mark.parametrize("wrong", [["-k", "-1"], ["--set", "w"], ["-o", "out.doc"], ["-o", "no/out.csv"], ["--nope"]])
def test_a_wrong_call_exits_2(policyc, wrong):
    assert policyc("run", "a.policy", "a.csv", *wrong).code == 2


def test_a_terminal_gets_a_table_with_text_as_text(policyc, monkeypatch):
    Path("a.csv").write_text("sim,boost,title\n0.5,1,[bold]\x1b[2J\n")
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda self: True, raising=False)
    out = policyc("run", "a.policy", "a.csv").out
    assert "0.5000" in out
    assert "[bold]\\x1b[2J" in out


def test_check_reports_for_people_and_for_tools(policyc):
    Path("b.policy").write_text("let spare = 1\nsim")
    Path("c.policy").write_text("\n  simm")
    assert policyc("check", "a.policy").out.splitlines()[:3] == [
        "a.policy: ok",
        "  score in [-1, 10]",
        "  signal  sim    number in [-1, 1]  increasing",
    ]
    assert (policyc("check", "b.policy").code, policyc("check", "b.policy", "--strict").code) == (0, 1)
    finished = policyc("check", ".", "--format", "json")
    files = json.loads(finished.out)["files"]
    assert (finished.code, [file["ok"] for file in files]) == (1, [True, True, False])
    diagnostic = files[2]["diagnostics"][0]
    assert [diagnostic[key] for key in ("file", "line", "column", "hint")] == ["c.policy", 2, 3, "did you mean `sim`?"]


def test_check_data_reports_every_bad_column(policyc):
    assert policyc("check", "a.policy", "--data", "a.csv").code == 0
    Path("a.csv").write_text("sim,boost\n0,1\n7,1\n0,maybe\n")
    finished = policyc("check", "a.policy", "--data", "a.csv")
    assert finished.code == 1
    assert "row 2 (line 3): `sim`" in finished.err
    assert "row 3 (line 4): `boost`" in finished.err


def test_the_shipped_policies_check_are_formatted_and_pass_their_cases(policyc):
    assert policyc("check", ROOT / "policies", "--strict").code == 0
    assert policyc("fmt", ROOT / "policies", "--check").code == 0
    finished = policyc("test", ROOT / "policies")
    assert (finished.code, finished.out.splitlines()[-1]) == (0, "8 passed, 0 failed")


@pytest.mark.parametrize("name", ["radio", "shop", "feed"])
def test_the_examples_obey_the_laws(policyc, name):
    assert policyc("fuzz", ROOT / f"policies/examples/{name}.policy", "--examples", 60).code == 0


def test_a_failing_case_shows_the_difference(policyc):
    Path("a.test.toml").write_text("[[case]]\ncandidates = {sim = [0.1, 0.2], boost = [0, 0]}\norder = [1, 1]")
    finished = policyc("test", "a.policy")
    assert finished.code == 1
    assert [line.split() for line in finished.out.splitlines()[2:4]] == [
        ["1", "row", "1", "row", "1,", "0.2"],
        [">", "2", "row", "1", "row", "0,", "0.1"],
    ]
    Path("a.test.toml").write_text("[[case]]\ncandidates = []")
    assert "a case expects" in policyc("test", ".").err


def test_a_counterexample_can_be_pasted_as_a_test(policyc):
    text = "signal t: set default []\nparam p: number in [1, 2] = 1\n{}\np * abs(sim) + (artist in t)"
    Path("a.policy").write_text(text.format("assert increasing(sim)"))
    finished = policyc("fuzz", "a.policy", "--examples", 50)
    assert finished.code == 1
    assert "FAIL `assert increasing(sim)`: raising `sim`" in finished.out
    assert policyc("fuzz", "a.policy", "--examples", 50).out == finished.out
    Path("a.policy").write_text(text.format(""))
    Path("a.test.toml").write_text(finished.out)
    assert policyc("test", "a.policy").out.endswith("2 passed, 0 failed\n")


def test_fmt(policyc):
    Path("a.policy").write_text("sim+1 # why")
    assert (policyc("fmt", ".", "--check").code, Path("a.policy").read_text()) == (1, "sim+1 # why")
    assert (policyc("fmt", ".").code, Path("a.policy").read_text()) == (0, "sim + 1  # why\n")
    Path("a.policy").write_text("sim+")
    assert (policyc("fmt", ".").code, Path("a.policy").read_text()) == (1, "sim+")


def test_explain(policyc):
    assert policyc("explain", "a.policy", "a.csv", "--list", "t").out.startswith(
        "1. row 0, score 1: the best score left"
    )
    assert "def kernel(" in policyc("explain", "a.policy", "--kernel").out


def test_the_mostra_table_and_its_report(policyc, sessions):
    sessions.write_parquet("s.parquet")
    arguments = ["--data", "s.parquet", "--label", "sat", "--features", "sim,track_aff", "--epochs", 4]
    finished = policyc("mostra", *arguments, "--report", "r.html", "--format", "json")
    methods = {row["method"]: row for row in json.loads(finished.out)["methods"]}
    assert len(methods) == 19
    boosts = [
        methods[name]["boost@5"] for name in ("SetRank, the default", "Mostra, eps 0.10", "Mostra-WtSum, alpha 1")
    ]
    assert boosts[0] < boosts[1] < boosts[2]
    assert methods["MO-LTR, RMSE"]["expos@5"] > methods["SetRank, RMSE"]["expos@5"]
    assert (Path("r.html").read_text().count("<svg"), Path("r.html").read_text().count("<table")) == (2, 4)


def test_train_then_run(policyc, sessions):
    sessions.write_csv("s.csv")
    Path("a.policy").write_text(MOSTRA)
    assert "does not exist" in policyc("run", "a.policy", "s.csv").err
    arguments = ["train", "s.csv", "--features", "sim,boost", "--epochs", 1, "-o", "mostra.safetensors"]
    assert "row 1 (line 2): `track` is" in policyc(*arguments, "--label", "track").err
    assert policyc(*arguments, "--label", "sat").code == 0
    assert len(policyc("run", "a.policy", "s.csv", "-k", 3).out.splitlines()) == 1 + 3 * 200


def test_a_missing_extra_gets_one_line(policyc, model_path, monkeypatch):
    Path("a.policy").write_text("mostra")
    monkeypatch.setitem(sys.modules, "policylang.models.predictor", None)
    (line,) = policyc("run", "a.policy", "a.csv", "--model", f"mostra={model_path}").err.splitlines()
    assert line.endswith('pip install ".[torch]"')


def test_demo(policyc):
    finished = policyc("demo")
    assert "simulated" in finished.out
    rows = {line[:17].strip(): line[17:].split() for line in finished.out.splitlines()}
    assert float(rows["mostra.policy"][3]) > float(rows["the encoder alone"][3])  # more boosted tracks


@pytest.mark.parametrize("content", ["cat\n7.0\n8.0\n\n", "id, cat\na, 7\nb, 8"])
def test_csv_categories_meet_their_constants(policyc, content):
    Path("a.policy").write_text("signal cat: category\nlookup(cat, {7: 2}; default=1)")
    Path("a.csv").write_text(content)
    assert pl.read_csv(policyc("run", "a.policy", "a.csv").out.encode())["policy_score"].to_list() == [2, 1]


def test_signals_keep_their_types_from_csv_to_parquet(policyc):
    Path("a.csv").write_text("sim,boost\n0.5,Yes\n1e-05,no")
    policyc("run", "a.policy", "a.csv", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet").select("sim", "boost").rows() == [(0.5, True), (1e-5, False)]


@pytest.mark.parametrize("target", ["csv", "parquet", "jsonl"])
def test_half_an_emoji_passes_through(policyc, target):
    Path("a.jsonl").write_text('{"sim": 0.5, "boost": 0, "t": "a\\ud83d"}')
    assert policyc("run", "a.policy", "a.jsonl", "-o", f"out.{target}").code == 0
