import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import vbiopsy
from vbiopsy.core.errors import InputError
from vbiopsy.workflows.config import Config, resolve_config, write_config
from vbiopsy.workflows.folder import ResultsFolder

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
    with ResultsFolder(tmp_path / "out", "run") as folder:
        write_config(folder, config)
    assert resolve_config(tmp_path / "out/config.yaml").model_dump() == config.model_dump()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mri: {spacing: 2}", "mri.spacing is not a known key"),
        ("workers: 0", "workers: .* got 0"),
        ("mri: {margin_mm: 2}\nmri: {spacing_mm: 2}", "mri is given twice"),
        ("seed: !!python/object/apply:os.getpid []", "cannot be read as YAML"),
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
