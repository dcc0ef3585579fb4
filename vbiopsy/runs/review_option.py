"""The option of every command that withholds doubtful patients."""

from typing import Annotated

from vbiopsy.core.option import Option

AcceptDoubtful = Annotated[
    bool, Option(help="Use patients whose mask or images raise a doubt, unless review.csv rejects them.")
]
