"""Reads any source as baskets."""

import os
from dataclasses import replace
from typing import Any

from peerd.errors import InputError
from peerd.mining.baskets import Baskets
from peerd.readers.lists import baskets_of_lists
from peerd.readers.options import ReadOptions
from peerd.readers.reading import OnProgress, Reading
from peerd.readers.sources import describe, is_path, sources_of
from peerd.readers.streams import open_input
from peerd.readers.text_files import read_text

__all__ = ["Reading", "read", "sources_of"]


def read(source: Any, options: ReadOptions | None = None, on_progress: OnProgress | None = None) -> Reading:
    options = options or ReadOptions()
    try:
        if isinstance(source, Baskets):
            reading = Reading(source, "baskets")
        elif is_path(source):
            with open_input(os.fsdecode(source), options.input_format, on_progress) as opened:
                reading = read_text(opened, options)
        else:
            reading = Reading(baskets_of_lists(source), "baskets")
    except InputError as error:
        raise InputError(f"{describe(source)}: {error}") from None
    return replace(reading, source=describe(source))
