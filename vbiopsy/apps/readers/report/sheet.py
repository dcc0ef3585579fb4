"""What readers get (a page of images and questions, and the questions as a workbook), and the organizer's page."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from openpyxl import Workbook
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from PIL import Image

from vbiopsy.apps.readers.study import COMMENT, CONFIDENCE, ITEM, READER, Key, Study
from vbiopsy.report.page import Picture, Section, Table, Text, data_uri, render_page, templates


@dataclass(frozen=True)
class SheetItem:
    name: str
    panels: Sequence[Picture]


def blind_picture(pixels: np.ndarray, label: str) -> Picture:
    """Pixels alone, and uncompressed: a smooth synthetic image would otherwise be the shorter file."""
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG", compress_level=0)
    return Picture(data_uri("png", content), label)


def render_sheet(study: Study, items: Sequence[SheetItem]) -> str:
    page = templates("vbiopsy.apps.readers.report").get_template("reader_sheet.html")
    code = items[0].name.partition("-")[0]
    return page.render(code=code, items=items, questions=study.questions, optional=CONFIDENCE)


def write_workbook(path: Path, study: Study, items: Sequence[str]) -> None:
    """A row an item, with a list to pick from in each cell."""
    book = Workbook()
    sheet = book.active
    sheet.title = "answers"
    sheet.freeze_panes = "B3"
    lists = book.create_sheet("options")
    lists.sheet_state = "hidden"
    sheet.append(["The images are in sheet.html. Put your name in the first cell under 'reader'."])
    sheet.append([ITEM, READER, *(question.name for question in study.questions), COMMENT])
    for item in items:
        sheet.append([item])
    for row, question in enumerate(study.questions, start=1):
        lists.append(question.options)
        choices = DataValidation(
            type="list",
            formula1=f"options!$A${row}:${get_column_letter(len(question.options))}${row}",
            prompt=question.prompt[:255],
            allow_blank=True,
            showInputMessage=True,
        )
        column = get_column_letter(row + 2)
        choices.add(f"{column}3:{column}{len(items) + 2}")
        sheet.add_data_validation(choices)
    for cell in sheet[2]:
        cell.font = Font(bold=True)
        sheet.column_dimensions[cell.column_letter].width = max(16, len(cell.value) + 3)
    for cell in (*sheet[2], *(cell for cells in lists for cell in cells if cell.value)):
        cell.data_type = "s"  # text that starts with = would be a formula
    book.save(path)


def render_organizers_page(key: Key, readers_folder: str, notes: Sequence[str], failures: Sequence[str]) -> str:
    """It holds counts, but no item's answer: organizers are often readers too."""
    counts = key.table.groupby("label").agg(images=("file", "size"), groups=("group", "nunique")).reset_index()
    questions = [(question.name, question.prompt, ", ".join(question.options)) for question in key.study.questions]
    steps = (
        f"Send each reader the folder {readers_folder}. They open sheet.html, and send back the file that it saves or "
        "the workbook answers.xlsx. Collect those in one folder, and run: vbiopsy explain reader-results ANSWERS "
        "--key THIS_FOLDER --out RESULTS"
    )
    contents: list[Text | Table] = [
        *map(Text, [*notes, *failures]),
        Table(counts, f"The images of the {len(key.items)} items."),
        Table(pd.DataFrame(questions, columns=["column", "question", "answers"]), "What is asked of each item."),
    ]
    notice = "Not for readers: this page and the folder key tell what the sheet hides."
    return render_page("Reader sheet", [Section("What to do", [Text(steps)]), Section("The sheet", contents)], [notice])
