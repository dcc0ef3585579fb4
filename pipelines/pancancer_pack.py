"""Rebuild the pancancer pack: generator, scorers, tumor scorer, held-out figures, model card and example crops.

    python pipelines/pancancer_pack.py --data DIR --out DIR [--quick]

Repeat the command to resume. To ship the result, copy pancancer/ and the files of tcga-brca/ to vbiopsy/assets, and
reconstructions.jpg to docs/images.
"""

import shutil
from pathlib import Path
from string import Template
from typing import Annotated

import pandas as pd
import torch
import typer
from pancancer import scorers
from pancancer.evaluation import evaluate
from pancancer.examples import write_examples
from pancancer.fields import TILE_PX, TILE_UM, list_fields, training_sources
from pancancer.second_round import PLAN, QUICK_PLAN, Plan, teach_glands
from PIL import Image
from tumor.fields import labelled_fields
from tumor.fitting import QUICK_TILES, TILES, add_tumor_scorer

from vbiopsy.apps.generator.fit import fit_generator, progress_section
from vbiopsy.core.device import pick_device
from vbiopsy.core.files import atomic_file, atomic_folder
from vbiopsy.gan.settings import GeneratorTraining
from vbiopsy.gan.sketching.generator import SketchingGenerator
from vbiopsy.gan.tile_generator import TileGenerator
from vbiopsy.histology.extractors import Extractor, load_extractor, timm_space
from vbiopsy.packs.manifest import CARD_FILE
from vbiopsy.packs.pack import load_pack
from vbiopsy.packs.saving import save_pack
from vbiopsy.report.page import Section, Table, format_cell, render_page
from vbiopsy.report.plots import loss_plot, sheet_plot
from vbiopsy.runs.folder import ResultsFolder

EXTRACTOR, INPUT_PX = "vit_small_patch14_dinov2.lvd142m@6", 112
FIRST_ROUND = GeneratorTraining(
    recipe="sketch", images=1_360_000, batch=32, pool=4096, stain_variation=0.5, checkpoint_images=16_000, patience=0
)
QUICK_FIRST_ROUND = GeneratorTraining(recipe="sketch", images=40, batch=2, pool=16, channels=(16,) * 5, style_dim=16)
QUICK_PATIENTS = 30
SHUFFLES, HELD_OUT_TILES, REFERENCE_TILES = 20, 256, 4096


def train(
    fields: pd.DataFrame, extractor: Extractor, first_round: GeneratorTraining, plan: Plan, folder: ResultsFolder
) -> tuple[TileGenerator, dict[str, pd.Series]]:
    """First on all tissue, and then on glands. Also gives the second round's losses."""
    files = fields["file"][~fields["held_out"]].tolist()
    sources = training_sources(fields)
    first = fit_generator(sources, extractor, first_round, folder, data_identity=files, seed=0, device=pick_device())
    assert isinstance(first, SketchingGenerator)
    return teach_glands(first, fields, extractor, plan, folder.private, [files, first_round.model_dump(mode="json")])


def build_pack(
    data: Path, fields: pd.DataFrame, extractor: Extractor, generator: TileGenerator, folder: ResultsFolder, quick: bool
) -> pd.DataFrame:
    """Write the pack, and give a row on each tissue's scorers."""
    with torch.no_grad():  # It halves the file, and changes a pixel by less than a level.
        for weights in generator.parameters():
            weights.copy_(weights.half())
    shutil.rmtree(work := folder.private / "work", ignore_errors=True)
    growing = save_pack(work / "generator", name="pancancer", space=extractor.space, generator=generator)
    rows = []
    for tissue in scorers.SETS:
        bags = scorers.write_bags(fields, tissue, extractor, folder.private / "bags" / tissue)
        labels = scorers.read_labels(data, tissue)
        result = scorers.add_scorers(growing, bags, labels, tissue, work / tissue)
        growing, performance = result.pack, result.performance
        folder.write_table(f"performance_{tissue}.csv", performance)
        shuffled = scorers.passing_when_shuffled(bags, labels, 1 if quick else SHUFFLES)
        passed = performance[performance["passed"]]
        rows.append(
            {
                "tissue": tissue,
                "patients": performance["n"].max(),
                "scores tried": len(performance),
                "their mean r": performance["r"].mean(),
                "scores that pass": len(passed),
                "mean r of those": passed["r"].mean(),
                "with hospitals held out": passed.filter(["r_by_site"]).mean().mean(),
                "shuffles with a pass": f"{sum(count > 0 for count in shuffled)} of {len(shuffled)}",
            }
        )
    shutil.rmtree(pack := folder.claim("pancancer"), ignore_errors=True)
    save_pack(
        pack,
        name="pancancer",
        space=extractor.space,
        generator=generator,
        scorers=load_pack(growing).scorers,
        description="Draws 128 µm tiles of several cancers, and has TCGA's breast and colorectal signatures.",
        licence="Apache-2.0; its card credits the training data (BSD 3-Clause, CC BY, CC0 and TCGA open access)",
    )
    return pd.DataFrame(rows)


def markdown(table: pd.DataFrame) -> str:
    cells = [[format_cell(cell) for cell in row] for row in table.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [table.columns, ["---"] * table.shape[1], *cells])


def a_few_patients(fields: pd.DataFrame) -> pd.DataFrame:
    return fields.drop_duplicates(["part", "patient"]).groupby(["part", "held_out"]).head(QUICK_PATIENTS // 2)


def main(
    data: Annotated[Path, typer.Option(help="The folder that holds the tile sets and paired-tcga-brca.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="Only show that the pipeline runs.")] = False,
) -> None:
    fields = a_few_patients(list_fields(data)) if quick else list_fields(data)
    first_round, plan = (QUICK_FIRST_ROUND, QUICK_PLAN) if quick else (FIRST_ROUND, PLAN)
    extractor = load_extractor(timm_space(EXTRACTOR, tile_um=TILE_UM, tile_px=TILE_PX, input_px=INPUT_PX))
    with ResultsFolder(out, "pipelines/pancancer_pack.py") as folder:
        generator, losses = train(fields, extractor, first_round, plan, folder)
        of_scorers = build_pack(data, fields, extractor, generator, folder, quick)
        tumor_tiles = QUICK_TILES if quick else TILES["pancancer"]
        add_tumor_scorer(out / "pancancer", labelled_fields(data), extractor, tumor_tiles)
        pack = load_pack(out / "pancancer")
        with atomic_folder(folder.claim("tcga-brca")) as examples:
            write_examples(data, pack, examples, *([8] if quick else []))
        fidelity, sheet = evaluate(pack, fields, *((16, 32) if quick else (HELD_OUT_TILES, REFERENCE_TILES)))
        card = Template(Path(__file__).with_name("pancancer").joinpath("card.md").read_text(encoding="utf-8"))
        with atomic_file(pack.folder / CARD_FILE) as temporary:
            figures = {"fidelity": markdown(fidelity), "scorers": markdown(of_scorers)}
            temporary.write_text(card.substitute(figures), encoding="utf-8")
        with atomic_file(folder.claim("reconstructions.jpg")) as temporary:
            Image.fromarray(sheet).save(temporary, quality=85, optimize=True)
        blocks = [
            sheet_plot(sheet, "Held-out real tiles, each above the synthetic tile drawn from its features."),
            Table(fidelity, "Each L1 is a share of that between unrelated tiles; lower is better."),
            Table(of_scorers, "Scorers, cross-validated on all of a tissue's patients."),
        ]
        notices = ["A quick run: the generator is all but untrained, and these figures mean nothing."] if quick else []
        on_glands = Section("The second round, on glands", [loss_plot(losses, "Step", "On training tiles.")])
        sections = [Section("Held-out figures", blocks), progress_section(folder), on_glands]
        folder.write_text("report.html", render_page("The pancancer pack", sections, notices))
    typer.echo(f"Open {out / 'report.html'}")


if __name__ == "__main__":
    typer.run(main)
