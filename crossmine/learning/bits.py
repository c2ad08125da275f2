"""Sets of target IDs: boolean arrays here, and `bit varying` in PostgreSQL.

In a bit string the four quarters of the IDs are interleaved, because that is the order in which
`candidates.thresholds` can build the sets from hexadecimal digits without a loop over targets.
"""

from __future__ import annotations

import struct

import numpy as np
import psycopg
from psycopg.adapt import Dumper
from psycopg.pq import Format

from crossmine.database.compose import Sql, sql
from crossmine.learning.targets import Mask


class Bits(bytes):
    """A `bit varying` parameter, in PostgreSQL's binary form."""

    @classmethod
    def of(cls, mask: Mask) -> Bits:
        return cls(struct.pack("!i", len(mask)) + np.packbits(mask).tobytes())


class BitsDumper(Dumper):
    format = Format.BINARY
    oid = psycopg.postgres.types["varbit"].oid

    def dump(self, obj: Bits) -> bytes:
        return obj


class Layout:
    """Converts sets of the IDs below `size`."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.quarter = (size + 3) // 4
        self.length = 4 * self.quarter
        ids = np.arange(size)
        self._positions = ids % self.quarter * 4 + ids // self.quarter

    def bit_position(self, id: Sql) -> Sql:
        return sql("{0} % {1} * 4 + {0} / {1}", id, self.quarter)

    def pack(self, mask: Mask) -> Bits:
        padded = np.zeros(self.length, bool)
        padded[: self.size] = mask
        return Bits.of(padded.reshape(4, -1).T.ravel())

    def unpack(self, sent: bytes) -> Mask:
        return (
            np.unpackbits(np.frombuffer(sent, np.uint8, offset=4)).view(bool).take(self._positions)
        )
