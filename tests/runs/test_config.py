import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.cli import vbiopsy
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Settings
from vbiopsy.inputs.options import Images
from vbiopsy.runs.command import command
from vbiopsy.runs.config import Config, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.options import Options, Out
from vbiopsy.runs.pack_choice import recorded_pack, settle_pack
from vbiopsy.runs.results import Results

CONFIGS = Path(__file__).parents[2] / "configs"


def test_default_yaml_is_what_the_command_prints_and_means_the_defaults():
    assert (CONFIGS / "default.yaml").read_text(encoding="utf-8") == vbiopsy("config").output
    assert resolve_config(CONFIGS / "default.yaml").model_dump() == Config().model_dump()


def test_the_other_shipped_files_load():
    assert resolve_config(CONFIGS / "paper.yaml").encoder.recipe == "paper"
    assert resolve_config(CONFIGS / "cluster.yaml").executor.slurm.walltime == "04:00:00"


def test_options_override_the_file_and_the_record_can_be_used_again(tmp_path):
    (tmp_path / "mine.yaml").write_text("seed: 3\nworkers: 5\nencoder:\nmri: {margin_mm: 4}")
    config = resolve_config(tmp_path / "mine.yaml", seed=7, workers=None, mri={"spacing_mm": 2})
    assert (config.seed, config.workers, config.mri.margin_mm, config.mri.spacing_mm) == (7, 5, 4, 2)
    train("tiles", out=tmp_path / "out", target="grade", config=config)
    assert resolve_config(tmp_path / "out/config.yaml").model_dump() == config.model_dump()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mri: {spacing: 2}", "mri.spacing is not a known key"),
        ("workers: 0", "workers: .* got 0"),
        ("mri: {margin_mm: 2}\nmri: {spacing_mm: 2}", "mri is given twice"),
        ("seed: !!python/object/apply:os.getpid []", "cannot be read as YAML"),
        ("device: mps", "Apple's GPU .* use cpu"),
        ("- seed", "key: value"),
    ],
)
def test_bad_settings_are_refused_by_name(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        resolve_config(tmp_path / "bad.yaml")


def test_the_package_and_its_command_line_load_no_heavy_library():
    script = "import sys, vbiopsy.cli.app; print(sorted({'torch', 'numpy', 'pandas'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_plain_dict_is_refused_rather_than_ignored():
    with pytest.raises(InputError, match="config is a dict"):
        resolve_config({"seed": 7})


class Training(Settings):
    members: int = 5
    strength: float = 1.5
    start: Path | None = None


class TrainOptions(Options):
    """Train nothing."""

    COMMAND = "train"

    tiles: Images
    out: Out
    target: str
    training: Training


@command
def train(options: TrainOptions) -> dict:
    with Results(options) as folder:
        folder.write_config()
    return yaml.safe_load((options.out / "config.yaml").read_text())


def test_the_record_has_the_commands_own_options_and_no_section_that_it_never_used(tmp_path):
    config = Config(seed=4, survival={"fdr": 0.2})
    options = {"members": 7, "start": str(tmp_path / "earlier")}
    record = train(str(tmp_path / "tiles"), out=tmp_path, target="a/b", config=config, **options)
    assert record["command"] == "train"
    assert record["options"] == {"tiles": "tiles", "target": "a/b", "members": 7, "strength": 1.5, "start": "earlier"}
    assert {"histology", "survival"} <= set(record)
    assert not {"mri", "encoder"} & set(record)
    assert resolve_config(tmp_path / "config.yaml").model_dump() == config.model_dump()


def test_the_record_names_no_folder_and_still_leads_to_the_pack_segmenter_and_weights(tmp_path, monkeypatch):
    private = tmp_path / "Jane Doe"
    config = resolve_config(
        pack=private / "pack",
        segmentation={"segmenter": private / "segmenter"},
        histology={"extractor_weights": private / "weights.pth"},
    )
    train("tiles", out=tmp_path / "out", target="grade", config=config)
    assert "Jane" not in (tmp_path / "out/config.yaml").read_text()
    assert resolve_config(tmp_path / "out/config.yaml").model_dump() == config.model_dump()
    assert recorded_pack(tmp_path / "out") == str(private / "pack")

    monkeypatch.setenv("VBIOPSY_HOME", str(tmp_path / "a colleague's home"))
    with pytest.raises(InputError, match="give --pack"):
        settle_pack(Config(), tmp_path / "out")


def test_a_record_of_an_earlier_release_still_gives_its_pack(tmp_path):
    with ResultsFolder(tmp_path, "run") as folder:
        folder.write_text("config.yaml", "pack: /data/packs/mine\ndevice: mps\nversions: {vbiopsy: 0.2.0}")
    assert recorded_pack(tmp_path) == "/data/packs/mine"
