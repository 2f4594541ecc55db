import hashlib
import os
import time

import numpy as np

from bench.protocol import corpus
from bench.runs.stamps import remembered_digests


def test_only_images_that_were_written_to_are_hashed_again(tmp_path, monkeypatch):
    files = [tmp_path / "a.jpg", tmp_path / "b.jpg"]
    for file in files:
        file.write_bytes(file.name.encode())
    paths, read, digest_path = np.array(list(map(str, files)), dtype=object), [], corpus.digest_path
    remembered_digests(tmp_path / "cache", 0, paths)

    time.sleep(0.02)  # a tick of the file system's clock
    before = files[1].stat()
    files[1].write_bytes(b"c.jpg")
    os.utime(files[1], ns=(before.st_atime_ns, before.st_mtime_ns))
    monkeypatch.setattr(corpus, "digest_path", lambda path: read.append(path) or digest_path(path))
    expected = [hashlib.sha256(content).hexdigest()[:32] for content in (b"a.jpg", b"c.jpg")]
    assert remembered_digests(tmp_path / "cache", 0, paths) == expected
    assert read == [files[1]]
