"""From a folder of recordings to labels over time, on the command line."""

import csv
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from helpers.paths import EXAMPLES
from helpers.scenes import blob, class_folders, noise, save
from spikesim.cli import main
from spikesim.cli.evaluate import evaluation_facts
from spikesim.experiments import Regression

TRAIN = "train --rule fo-stdgd --hidden 30 --epochs 4 --threads 1 --no-pictures"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    class_folders(folder / "clips", {"=1+1": ("left", 15), "à droite": ("right", 5)})
    save(folder / "long.npy", noise(7 * 10**6, 10**6, 5), blob("left", 8 * 10**6, 10**6), blob("right", 10**7, 10**6))
    (folder / "truth.csv").write_text(
        "file;start;stop;label\nlong.npy;1 s;2 s;=1+1\nlong;3 s;4 s;à droite\nx;0;1;y", "utf-8"
    )
    flags = ["--data", folder / "clips", "-o", folder / "model", "--downsample", 2, "--denoise", "10ms"]
    assert main([*TRAIN.split(), *map(str, flags)]) == 0
    return folder


def table(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_info_shows_the_classes_the_split_and_what_cannot_be_used(spikesim, home):
    shutil.copytree(home / "clips", "clips")
    Path("clips/=1+1/bad.aedat").touch()
    facts = json.loads(spikesim("info clips --json")[1])
    assert {name: each["samples"] for name, each in facts["classes"].items()} == {
        "=1+1": {"train": 12, "test": 3},
        "à droite": {"train": 4, "test": 1},
    }
    assert "bad.aedat: the file is empty" in spikesim("info clips")[1]
    status, _, err = spikesim(f"{TRAIN} --data clips -o out")
    assert status == 1 and "bad.aedat: the file is empty\n" in err and not Path("out").exists()


def test_info_says_when_no_row_of_a_table_can_be_used(spikesim, home):
    Path("clips").mkdir()
    shutil.copy(home / "long.npy", "clips")
    Path("clips/labels.csv").write_text("file,label\nlong.npy,\n")
    facts = json.loads(spikesim("info clips --json")[1])
    assert facts["split"] == "there are no usable samples" and "its label is empty" in facts["unusable"][0]


def test_evaluate_reports_each_class_and_leaves_out_what_was_trained_on(spikesim, home):
    summary = json.loads(spikesim("evaluate --json --bits 8,1", home / "model", "--data", home / "clips")[1])
    assert summary["by_class"][1] == {"name": "à droite", "samples": 1, "recall": 1, "precision": 1}
    assert (summary["test_samples"], summary["balanced_accuracy"], summary["accuracy_by_bits"]["8"]) == (4, 1, 1)

    class_folders(shutil.copytree(home / "clips", Path("moved")) / "à droite", {"more": ("right", 6)}, seed=99)
    out = spikesim("evaluate --data moved --chip spike_pj=2", home / "model")[1]
    assert "100.00% of 10 samples" in out and "à droite" in out and "spike_pj=2," in out
    assert "of 26 samples" in spikesim("evaluate --data moved --split all", home / "model")[1]


def test_predicting_without_a_picture_needs_no_slow_import(home, tmp_path):
    code = "import sys, spikesim.cli; assert not spikesim.cli.main(); print(*sys.modules)"
    line = ["predict", home / "model", home / "long.npy", "--every", "1s", "--labels", home / "truth.csv"]
    out = subprocess.check_output([sys.executable, "-c", code, *line, "-o", tmp_path / "l.csv"], encoding="latin-1")
    assert "right where labelled" in out and not {"matplotlib", "scipy.ndimage"} & set(out.split())


def test_predict_over_time(spikesim, home):
    line = ("predict --every 500ms --causal -o l.csv --plot l.png --json", home / "model", home / "long.npy")
    summary = json.loads(spikesim(*line, "--labels", home / "truth.csv")[1])
    headings, *rows = table("l.csv")
    assert headings == ["file", "t_us", "label", "confidence"]
    assert [int(row[1]) for row in rows] == list(range(7_500_000, 11_000_001, 500_000))
    assert [row[2] for row in rows] == ["", "", "'=1+1", "'=1+1", "", "", "à droite", "à droite"]
    assert [summary[key] for key in ("labelled", "right_labelled", "no_class")] == [4, 4, 4]
    assert 150_000 < summary["memory_us"] < 230_000 and Path("l.png").stat().st_size > 5000

    Path("l.csv").write_text("mine")
    assert "--force" in spikesim(*line)[2] and Path("l.csv").read_text() == "mine"


def test_predict_for_each_recording(spikesim, home):
    assert spikesim("predict -o l.csv", home / "model", home / "clips")[0] == 0
    headings, *rows = table("l.csv")
    assert headings == ["file", "label", "confidence"] and len(rows) == 20
    assert all(Path(file).parent.name == label.lstrip("'") and float(sure) > 0.5 for file, label, sure in rows)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("long.npy -o long.npy --force", "is also an input"),
        ("long.npy -o l.csv --plot l.png", "add --every"),
        ("long.npy -o l.csv --labels truth.csv", "add --every"),
        ("long.npy gone.aedat camera.aedat -o l.csv", "camera.aedat: its sensor is 128x128"),
        ("clips -o l.csv --every 1s --plot l.png", "draws one recording"),
    ],
)
def test_a_mistake_in_predict_writes_nothing(spikesim, home, data, flags, message):
    shutil.copytree(home, ".", dirs_exist_ok=True)
    shutil.copyfile(data / "recordings/dvs128-walking.aedat", "camera.aedat")
    status, _, err = spikesim(f"predict model {flags}")
    assert status == 1 and message in err and not Path("l.csv").exists()


def test_predictions_saved_among_the_recordings_are_not_taken_for_labels(spikesim, home):
    shutil.copytree(home / "clips", "clips")
    assert spikesim("predict -o clips/labels.csv", home / "model", "clips")[0] == 0
    facts = json.loads(spikesim("info clips --json")[1])
    assert (facts["tables"], facts["ignored"]) == ({}, [str(Path("clips/labels.csv"))])
    assert [*json.loads(spikesim("info clips --json --labels clips/labels.csv")[1])["classes"]] == [*facts["classes"]]


def test_a_run_is_not_resumed_with_other_transforms(spikesim, home):
    shutil.copytree(home / "model", "model")
    assert spikesim(f"{TRAIN} -o model --resume --downsample 2 --denoise 10ms --data", home / "clips")[0] == 0
    assert "different" in spikesim(f"{TRAIN} -o model --resume --downsample 2 --data", home / "clips")[2]


def test_compare_takes_a_folder(spikesim, home, monkeypatch):
    monkeypatch.setattr("spikesim.experiments.comparison.writing.render_report", lambda comparison: "report")
    line = "compare --rules fo-stdgd --seeds 1 --epochs 2 --hidden 30 --downsample 2 --threads 1 -o out --data"
    assert spikesim(line, home / "clips")[0] == 0
    row = dict(zip(*table("out/results.csv"), strict=True))
    assert (row["dataset"], float(row["test_accuracy"])) == ("clips", 1)


def test_real_values_are_printed_as_an_error():
    values = np.array([[1.0], [3.0]])
    result = Regression(values, values + 0.5, np.arange(1), {}, 0, 0, None, 2, np.array([2.0]))
    facts = dict(evaluation_facts(result.summary() | {"accuracy_by_bits": {4: 0.36}}))
    assert (facts["test error"][:4], facts["a constant guess"], facts["with 4-bit weights"]) == ("0.5 ", "1", "0.8")


def test_one_recording_trains_without_a_test(spikesim, home):
    Path("one").mkdir()
    shutil.copyfile(home / "long.npy", "one/long.npy")
    Path("one/long.csv").write_text("start (s),stop (s),label\n1,2,l\n3,4,r\n")
    status, out, _ = spikesim(f"{TRAIN} --data one -o out")
    assert status == 0 and "nothing was held out" in out
    assert "trained on all" in spikesim("evaluate out --data one")[2]


def test_real_gestures_in_long_recordings(spikesim, data, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(data / "dvs-gesture"), "g"])
    runpy.run_path(str(EXAMPLES / "gesture_recordings.py"), run_name="__main__")
    assert spikesim("train --rule stbp --data g/sessions -o m --hidden 50 --epochs 5 --threads 1 --no-pictures")[0] == 0
    line = "predict m g/long-recording.aedat --every 1s -o l.csv --labels g/long-recording.csv --json"
    summary = json.loads(spikesim(line)[1])
    assert summary["right_labelled"] / summary["labelled"] > 0.75
    assert summary["right_unlabelled"] / summary["unlabelled"] > 0.8
