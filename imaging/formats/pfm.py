"""Portable float maps, grey and colour."""

import re
from typing import BinaryIO

import numpy as np

from imaging import colour
from imaging.declared import Request
from imaging.metadata import Metadata
from imaging.picture import Header, Picture
from imaging.samples import picture_of

_MAX_HEADER = 1024
_HEADER = re.compile(
    rb"P([Ff])\s+(?:#[^\n]*\n\s*)*(\d{1,10})\s+(\d{1,10})\s+([-+]?[\d.][-+\d.eE]*) *(?:\r\n|\s)"
)


def probe(file: BinaryIO, request: Request) -> Header:
    header = _header(file.read(_MAX_HEADER))
    width, height = int(header[2]), int(header[3])
    return Header("pfm", width, height, width * height, hdr=True)


def decode(data: bytes, request: Request) -> Picture:
    header = _header(data[:_MAX_HEADER])
    shape = (int(header[3]), int(header[2]), 3 if header[1] == b"F" else 1)
    count = shape[0] * shape[1] * shape[2]
    if len(data) - header.end() < 4 * count:
        raise EOFError
    # The scale's sign gives the byte order. Its size names a unit, which readers ignore.
    order = "<f4" if float(header[4]) < 0 else ">f4"
    bottom_up = np.frombuffer(data, order, count, header.end()).reshape(shape)
    return picture_of(
        bottom_up.astype(np.float32, copy=False)[::-1], colour.LINEAR, Metadata(), request
    )


def _header(head: bytes) -> re.Match[bytes]:
    if match := _HEADER.match(head):
        return match
    raise ValueError("its header is malformed")
