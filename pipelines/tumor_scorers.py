"""Rebuild the scorers with which the bundled packs choose tumor tiles, where `roi` is `auto`.

    python pipelines/tumor_scorers.py --data DIR --out DIR [--quick]

To ship the result, copy pancancer/tumor and starter/tumor to the same places in vbiopsy/assets.
"""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from tumor.fields import labelled_fields
from tumor.fitting import QUICK_TILES, TILES, add_tumor_scorer

from vbiopsy.core.files import atomic_folder
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.packs.pack import load_pack
from vbiopsy.report.page import Section, Table, render_page
from vbiopsy.runs.folder import ResultsFolder


def main(
    data: Annotated[Path, typer.Option(help="The folder that holds the tile sets.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="Only show that the pipeline runs, on pancancer.")] = False,
) -> None:
    fields = labelled_fields(data)
    counts = {"pancancer": QUICK_TILES} if quick else TILES
    with ResultsFolder(out, "pipelines/tumor_scorers.py") as folder:
        tables = []
        for name, count in counts.items():
            with atomic_folder(folder.claim(name)) as pack:
                tables.append(add_tumor_scorer(pack, fields, load_pack(name).extractor, count).assign(pack=name))
        tiles = pd.concat(tables)
        folder.write_table("training_tiles.csv", tiles)
        chosen = tiles.assign(chosen=tiles["probability"] > HistologySettings().roi_threshold)
        shares = chosen.groupby(["pack", "tiles", "kind"])["chosen"].agg(count="size", share_chosen="mean")
        caption = "The training tiles, varied in scale and stain, each judged by a scorer that never saw its patient."
        notices = ["A quick run: these figures mean little."] if quick else []
        sections = [Section("Cross-validation", [Table(shares.reset_index(), caption, shown=len(shares))])]
        folder.write_text("report.html", render_page("Tumor scorers", sections, notices))
    typer.echo(f"Open {out / 'report.html'}")


if __name__ == "__main__":
    typer.run(main)
