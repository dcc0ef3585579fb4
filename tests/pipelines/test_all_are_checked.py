from pathlib import Path

HERE = Path(__file__).parent


def test_every_pipeline_has_its_file_of_checks():
    wanted = {f"test_{script.name}" for script in (HERE.parents[1] / "pipelines").glob("*.py")}
    assert {file.name for file in HERE.glob("test_*.py")} == wanted | {Path(__file__).name}
