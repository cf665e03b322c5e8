"""A reference to a file that holds no descriptor, so sources can be many and can travel to workers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self
from uuid import uuid4

from sparsecli.errors import InputError


@dataclass(frozen=True)
class FileStamp:
    path: Path
    size: int
    modified: int
    token: int  # keeps what is cached for one opening of a file from serving another

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        return cls(path.absolute(), status.st_size, status.st_mtime_ns, uuid4().int)

    def unchanged_path(self) -> Path:
        """The path, unless the offsets and shapes that were read from it may no longer hold."""
        status = self.path.stat()
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
            raise InputError(f"{self.path}: changed while it was being read; run again when it is complete")
        return self.path
