import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tb_featimp
from tb_featimp._api.comparing import compare
from tb_featimp.cli.main import main
from tb_featimp.results.encoding import to_json
from tb_featimp.results.importance import Finding
from tb_featimp.results.report import GroupReport
from tests import retrained

RELEASED = Path(__file__).parent.parent / "fixtures" / "store_v1_keras"


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return retrained.write(tmp_path_factory.mktemp("retrained"))


@pytest.fixture(scope="module")
def base(logs):
    return tb_featimp.report(logs / "base")


@pytest.fixture
def run(capsys, logs, monkeypatch):
    monkeypatch.chdir(logs)

    def call(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        return capsys.readouterr()

    return call


def altered(report, changes=None, **fields):
    """The report with other fields of its model, and of the named features."""
    (model,) = report.models
    features = tuple(replace(f, **(changes or {}).get(f.name, {})) for f in model.features)
    return replace(report, models=(replace(model, features=features, **fields),))


def outcomes(comparison):
    return {each.name: each.outcome for each in comparison.features}


def test_a_healthy_retraining_passes_the_strictest_guard(run):
    printed = run("compare", "base", "again", "--max-change=0", "--fail-on=came,went,flipped,alarm")
    assert "Within noise: 5" in printed.out
    assert printed.err == ""


def test_planted_faults_are_named_and_fail_the_guard(run):
    found = json.loads(run("compare", "base", "broken", "--format=json").out)
    assert found == json.loads(to_json(compare("base", "broken")))
    lists = [found[key] for key in ("rose", "fell", "came", "went", "flipped", "failures")]
    assert lists == [[], ["income"], ["region"], ["tenure"], ["debt"], []]

    printed = run(
        "compare", "base", "broken", "--fail-on=flipped", "--fail-on=fell", "--format=csv", status=3
    )
    assert "debt now moves the output the other way. income fell from 4." in printed.err
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(printed.out))}
    assert (rows["debt"]["direction_before"], rows["debt"]["direction_after"]) == ("down", "up")
    assert float(rows["income"]["before"]) == pytest.approx(3 * 2**0.5, rel=0.1)


def test_a_threshold_is_a_fraction_of_the_earlier_figure(base):
    income = base.models[0].features[0].importance
    doubled = altered(base, {"income": {"importance": 2 * income}})
    assert [len(compare(base, doubled, max_change=limit).failures) for limit in (0.9, 1.1)] == [1, 0]
    slightly = altered(base, {"income": {"importance": 1.2 * income}})
    assert [compare(base, slightly, noise=noise).rose for noise in (0.25, 0)] == [(), ("income",)]


def test_shares_ignore_the_scale_of_the_output(base):
    scaled = altered(base, {f.name: {"importance": 10 * f.importance} for f in base.models[0].features})
    assert compare(base, scaled).rose[:2] == ("income", "debt")
    assert [each.change for each in compare(base, scaled, by="share").features] == pytest.approx([0] * 5)


def test_two_steps_keep_their_own_trust_and_a_negative_score_can_rise(logs):
    assert compare(logs, after_model="again/step", before_step=1).before.checkpoint == "again/step-1.pt"
    assert compare(logs / "base").notes == ("Both sides are the same checkpoint.",)
    found = compare(logs / "base", before_step=1)
    assert (found.before.name, found.before.trust, found.after.trust) == ("step 1", "low", "high")
    assert "noise" not in found.rose
    signed = compare(logs / "base", before_step=1, method="olden")
    assert next(each.after for each in signed.features if each.name == "debt") < 0
    assert "debt" in signed.rose


def test_a_saved_report_gives_the_answer_of_its_logdir(run, tmp_path):
    saved = tmp_path / "baseline.json"
    saved.write_text(run("report", "base", "--method=olden", "--format=json").out, encoding="utf-16")
    assert compare(saved, "broken").features == compare("base", "broken", method="olden").features
    assert "same method" in run("compare", saved, "broken", "--method=garson", status=2).err
    assert "newest checkpoint only" in run("compare", saved, "broken", "--before-step=100", status=2).err


def test_a_report_of_the_first_release_is_a_baseline():
    """Release 0.1.0 printed this report, with neither directions nor groups."""
    found = compare(RELEASED / "report.json", RELEASED / "logs" / "series", max_change=0)
    assert (set(outcomes(found).values()), found.before.step, found.failures) == ({"within_noise"}, 3, ())
    (failure,) = compare(RELEASED / "report.json", RELEASED / "logs" / "series", fail_on="flipped").failures
    assert "no flip could be found" in failure


def test_a_stand_in_is_not_compared_with_the_real_measure(logs):
    found = compare(logs, before_model="base/step", after_model="tables/model", max_change=100)
    assert not found.is_comparable
    assert {(each.before, each.after, each.change) for each in found.features} == {(None, None, None)}
    assert "no figure could be checked" in found.failures[0]


@pytest.mark.parametrize(
    "change",
    [{"importance": None}, {"importance": 40.0, "basis": "assumed to be standard", "trust": "low"}],
    ids=["lost", "other evidence"],
)
def test_a_figure_that_cannot_be_checked_fails_a_guard(base, change):
    found = compare(base, altered(base, {"debt": change}), fail_on="fell")
    assert (outcomes(found)["debt"], found.failures) == ("unknown", ("debt could not be checked.",))
    assert any(note.startswith("Not compared: debt") for note in found.notes)


def test_tied_features_are_judged_as_their_group(base):
    group = GroupReport("age and debt", ("age", "debt"), 2.0, 0.01, "recorded", "high")
    traded = {"age": {"importance": 9.0}, "debt": {"importance": 0.1}}
    found = compare(altered(base, groups=(group,)), altered(base, traded, groups=(group,)))
    assert [outcomes(found)[name] for name in ("age and debt", "age", "debt")] == [
        "within_noise",
        "tied",
        "tied",
    ]
    assert compare(base, altered(base, traded, groups=(group,))).rose == ("age",)


def test_findings_fail_from_the_chosen_severity_up(base, logs):
    advised = altered(base, findings=(Finding("unused_rows", "advice", "Shrink it.", ""),))
    failures = [compare(base, advised, fail_on=level).failures for level in ("alarm", "advice", "note")]
    assert failures == [(), ("Advice: Shrink it.",), ("Advice: Shrink it.",)]
    assert [len(compare(before, advised).new_findings) for before in (base, advised)] == [1, 0]
    with pytest.raises(tb_featimp.FeatimpError, match="newest checkpoint only"):
        compare(logs / "base", after_step=100, fail_on="alarm")


def test_outputs_are_compared_one_by_one_where_both_sides_have_them(logs):
    own = compare(logs / "two_outputs", before_step=100, output=1)
    income = next(each for each in own.features if each.name == "income")
    assert (own.output, income.direction_after) == ("output[1]", "down")
    for sides in (("base", "two_outputs"), ("two_outputs", "base")):
        found = compare(*(logs / side for side in sides), output=1)
        assert found.output is None
        assert "base at step 300 has no figures for output" in found.notes[0]


def test_data_compares_what_is_measured(run, tmp_path):
    x, label = (each.numpy() for each in retrained.rows(9, 400))
    rows, saved = tmp_path / "rows.csv", tmp_path / "measured.json"
    np.savetxt(
        rows,
        np.c_[x, x[:, 3], label],
        "%.4f",
        ",",
        header=",".join([*retrained.NAMES, "region", "y"]),
        comments="",
    )
    data = ("--data", rows, "--label=y", "--format=json")
    saved.write_text(run("measure", "base", *data).out)
    found, from_file = (json.loads(run("compare", first, "broken", *data).out) for first in ("base", saved))
    assert (found["fell"], found["flipped"]) == (["income"], ["debt"])
    assert found["features"] == from_file["features"]
    measured = {each["name"]: each["output_shift"] for each in json.loads(saved.read_text())["features"]}
    assert {each["name"]: each["before"] for each in found["features"]} == measured | {"region": None}
    assert "Rows of data go with" in run("compare", saved, "broken", status=2).err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["base"], 2, "Say what to compare"),
        (["base", "--before-step=7"], 2, "the nearest is 1"),
        (["base", "again", "--fail-on=fall"], 2, "Choose from: rose, fell"),
        (["base", "again", "--max-change=nan"], 2, "is a fraction"),
        (["base", "again", "--noise=-1"], 2, "is a fraction"),
        (["base", "again", "--method=best"], 2, "There is no method"),
        (["base", "again", "--output=1"], 2, "no output 1"),
        (["base", "again", "--method=olden", "--data=rows.csv"], 2, "not with a method"),
        (["missing.json", "base"], 2, "missing.json cannot be read"),
        ([RELEASED / "expected.json", "base"], 2, "is not the JSON that"),
        (["base", "nowhere"], 1, "nowhere"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(run, arguments, status, message):
    assert message in run("compare", *arguments, status=status).err
