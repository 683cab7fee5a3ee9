"""Short names for a file's content."""

import hashlib

from tb_featimp.checkpoints.checksums import CRC32, CRC32C
from tb_featimp.files.folder import Folder
from tb_featimp.files.source import Source, rewritten

READ_WHOLE_BYTES = 4 << 20  # Cheap to read whole, which gives a fingerprint that survives a copy.
_SAMPLES = 16  # Of a larger file: a few short reads, whatever its size.


def digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()


def file_fingerprint(folder: Folder, source: Source) -> str:
    """Returns a fingerprint of a file whose format lists no checksums.

    Only that of a small local file survives a copy or a touch.
    """
    if source.size <= READ_WHOLE_BYTES and not source.remote:
        content = memoryview(source.read(0, source.size))
        return digest(source.size, CRC32C.update(content, 0), CRC32.update(content, 0))
    info = folder.stat(source.name)
    if info is None or info.size != source.size:
        raise rewritten(source.name)
    if source.remote:
        return digest(info.size, info.version or info.modified)
    # The samples catch a rewrite on a file system whose clock is coarse.
    stride = source.size // _SAMPLES
    samples = [source.read(stride * i, min(stride, 1024)) for i in range(_SAMPLES)]
    return digest(info.size, info.modified, samples)
