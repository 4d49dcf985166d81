"""Parsed cards by their paths. Those that a long session piles up wait in a temporary file."""

import os
import weakref
from collections.abc import Iterator, Mapping, ValuesView
from tempfile import SpooledTemporaryFile

import msgspec

from provenloop.core.memory.reading import ParsedCard

_SPOOL_BYTES = 256 * 1024
_decode = msgspec.msgpack.Decoder(ParsedCard).decode


class _Place(msgspec.Struct, array_like=True):
    stamp: str
    meaning: str
    offset: int
    size: int


_decode_place = msgspec.msgpack.Decoder(_Place).decode


class Entries(Mapping[str, ParsedCard]):
    """Only the card of an experiment that tested no claim is written out, since nothing links to it."""

    def __init__(self) -> None:
        self._loaded: dict[str, ParsedCard] = {}
        self._places: dict[str, bytes] = {}  # encoded, which takes a third of the room
        self._file = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __getitem__(self, path: str) -> ParsedCard:
        if not (place := self._place(path)):
            return self._loaded[path]
        self._file.seek(place.offset)
        return _decode(self._file.read(place.size))

    def __contains__(self, path: object) -> bool:
        return path in self._loaded or path in self._places

    def __iter__(self) -> Iterator[str]:
        yield from self._loaded
        yield from self._places

    def __len__(self) -> int:
        return len(self._loaded) + len(self._places)

    def loaded(self) -> ValuesView[ParsedCard]:
        """Among them are all that have a problem or a claim block."""
        return self._loaded.values()

    def stamp(self, path: str) -> str | None:
        known = self._loaded.get(path) or self._place(path)
        return known.stamp if known else None

    def meaning(self, path: str) -> str:
        return (self._loaded.get(path) or _decode_place(self._places[path])).meaning

    def put(self, entry: ParsedCard) -> None:
        if not entry.finding or entry.finding.claim or entry.problem or entry.blocks:
            self._places.pop(entry.path, None)
            self._loaded[entry.path] = entry
        else:
            self._loaded.pop(entry.path, None)
            offset = self._file.seek(0, os.SEEK_END)
            size = self._file.write(msgspec.msgpack.encode(entry))
            self._places[entry.path] = msgspec.msgpack.encode(_Place(entry.stamp, entry.meaning, offset, size))

    def remove(self, path: str) -> None:
        self._loaded.pop(path, None)
        self._places.pop(path, None)

    def _place(self, path: str) -> _Place | None:
        return _decode_place(self._places[path]) if path in self._places else None
