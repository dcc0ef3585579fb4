"""A DataFrame as a field that pydantic can store."""

import json
from typing import Annotated

import pandas as pd
from pydantic import PlainSerializer, PlainValidator


def _as_text(frame: pd.DataFrame) -> str:
    return json.dumps(frame.to_dict("tight"))


def _from_text(text: str) -> pd.DataFrame:
    return pd.DataFrame.from_dict(json.loads(text), "tight")


Frame = Annotated[pd.DataFrame, PlainValidator(_from_text), PlainSerializer(_as_text)]
