"""A stand-in for the Imaging Data Commons on loopback: an index, and a bucket with S3's ListObjectsV2 and GET."""

import hashlib
import io
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image
from pydicom.encaps import encapsulate
from pydicom.uid import JPEGBaseline8Bit, VLWholeSlideMicroscopyImageStorage, generate_uid

from tests.support.dicom import header, item

BUCKET = "idc-open-data"
KEYS_A_PAGE = 25


class Commons:
    def __init__(self):
        self.rows = []
        self.objects = {}
        self.faults = {}
        """By key or prefix, what goes wrong with its next requests: `busy`, `cut`, `damaged`, `gone` or `no range`."""
        self.requests = []
        """The key, the Range header and the bytes sent, of each request for a file."""

    def add(self, collection, patient, datasets, date="2001-01-01", study="MR BREAST"):
        """One series. Returns the keys of its files."""
        first = datasets[0]
        folder = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{patient} {len(self.rows)}"))
        keys = [f"{folder}/{uuid.uuid5(uuid.NAMESPACE_OID, f'{folder} {n}')}.dcm" for n in range(len(datasets))]
        for key, dataset in zip(keys, datasets, strict=True):
            content = io.BytesIO()
            pydicom.dcmwrite(content, dataset, enforce_file_format=True)
            self.objects[key] = content.getvalue()
        self.rows.append(
            {
                "collection_id": collection,
                "PatientID": patient,
                "StudyInstanceUID": f"{patient} {date}",
                "StudyDate": date,
                "StudyDescription": study,
                "SeriesInstanceUID": generate_uid(),
                "Modality": first.Modality,
                "SeriesDescription": first.SeriesDescription,
                "SeriesNumber": str(first.SeriesNumber),
                "instanceCount": len(keys),
                "series_size_MB": sum(len(self.objects[key]) for key in keys) / 1e6,
                "license_short_name": "CC BY 3.0",
                "aws_bucket": BUCKET,
                "crdc_series_uuid": folder,
            }
        )
        return keys

    @contextmanager
    def serving(self, folder):
        """Until the block ends, vbiopsy knows no other index and no other bucket."""
        pd.DataFrame(self.rows).to_parquet(folder / "index.parquet")
        with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server, pytest.MonkeyPatch.context() as patch:
            server.commons = self
            self.url = f"http://127.0.0.1:{server.server_port}"
            patch.setenv("VBIOPSY_IDC_INDEX", str(folder / "index.parquet"))
            patch.setenv("VBIOPSY_IDC_URL", self.url)
            patch.setenv("no_proxy", "127.0.0.1")
            patch.setattr("vbiopsy.apps.data.bucket.FIRST_PAUSE_S", 0.0)
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        commons = self.server.commons
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        key = unquote(address.path).removeprefix(f"/{BUCKET}").lstrip("/")
        waiting = commons.faults.get(key or query.get("prefix"))
        fault = waiting.pop(0) if waiting else None
        if fault == "busy":
            return self._send(503, b"<Error><Code>SlowDown</Code></Error>", {"Retry-After": "0"})
        if not key:
            return self._send(200, _listing(commons.objects, query), {}, fault)
        if key not in commons.objects or fault == "gone":
            return self._send(404, b"<Error><Code>NoSuchKey</Code></Error>", {})
        whole = commons.objects[key]
        asked = None if fault == "no range" else self.headers.get("Range")
        first, _, last = (asked or "0-").removeprefix("bytes=").partition("-")
        body = whole[int(first) : int(last or len(whole)) + 1]
        commons.requests.append((key, asked, len(body)))
        extent = {"Content-Range": f"bytes {first}-{int(first) + len(body) - 1}/{len(whole)}"} if asked else {}
        return self._send(206 if asked else 200, body, extent, fault)

    def _send(self, status, body, headers, fault=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if fault == "cut":
            body = body[: len(body) // 2]
            self.close_connection = True
        self.wfile.write(body[:-1] + bytes([body[-1] ^ 1]) if fault == "damaged" else body)

    def log_message(self, *_):
        pass


def _listing(objects, query):
    keys = sorted(key for key in objects if key.startswith(query.get("prefix", "")))
    start = int(query.get("continuation-token", 0))
    stop = start + int(query.get("max-keys", KEYS_A_PAGE))
    entries = "".join(
        f"<Contents><Key>{key}</Key><LastModified>2024-01-01T00:00:00.000Z</LastModified>"
        f"<ETag>&quot;{hashlib.md5(objects[key]).hexdigest()}&quot;</ETag><Size>{len(objects[key])}</Size></Contents>"
        for key in keys[start:stop]
    )
    more = f"<NextContinuationToken>{stop}</NextContinuationToken>" if stop < len(keys) else ""
    return (
        '<?xml version="1.0" encoding="UTF-8"?><ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
        f"<IsTruncated>{str(bool(more)).lower()}</IsTruncated>{more}{entries}</ListBucketResult>"
    ).encode()


def dicom_slide(pixels, mpp=0.2527, name="FFPE HE TP DX1", frame_px=64):
    """As the Commons converts an Aperio slide: JPEG levels at 1, 1/4 and 1/16, and a thumbnail. The finest is first."""
    series = generate_uid()
    kinds = {1: "VOLUME", 4: "VOLUME", 16: "VOLUME", 2: "THUMBNAIL"}
    levels = []
    for step, kind in kinds.items():
        image = Image.fromarray(pixels).reduce(step)
        corners = [(x, y) for y in range(0, image.height, frame_px) for x in range(0, image.width, frame_px)]
        level = header(
            VLWholeSlideMicroscopyImageStorage,
            Modality="SM",
            SeriesInstanceUID=series,
            SeriesNumber=1,
            SeriesDescription=name,
            DimensionOrganizationType="TILED_FULL",
            ImageType=["DERIVED", "PRIMARY", kind, "NONE" if step == 1 else "RESAMPLED"],
            Rows=frame_px,
            Columns=frame_px,
            NumberOfFrames=len(corners),
            TotalPixelMatrixRows=image.height,
            TotalPixelMatrixColumns=image.width,
            TotalPixelMatrixFocalPlanes=1,
            SamplesPerPixel=3,
            PhotometricInterpretation="YBR_FULL_422",
            PlanarConfiguration=0,
            BitsAllocated=8,
            BitsStored=8,
            HighBit=7,
            PixelRepresentation=0,
            OpticalPathSequence=[item(ObjectiveLensPower=round(10 / mpp))],
            SharedFunctionalGroupsSequence=[
                item(PixelMeasuresSequence=[item(PixelSpacing=[round(mpp * step / 1000, 9)] * 2)])
            ],
            PixelData=encapsulate([_jpeg(image.crop((x, y, x + frame_px, y + frame_px))) for x, y in corners]),
        )
        level["PixelData"].is_undefined_length = True
        level.file_meta.TransferSyntaxUID = JPEGBaseline8Bit
        levels.append(level)
    return levels


def _jpeg(image):
    content = io.BytesIO()
    image.save(content, "JPEG", quality=95)
    return content.getvalue()


def plain_slide(seed=0, side_px=512):
    return np.random.default_rng(seed).integers(90, 200, (side_px, side_px, 3), np.uint8)
