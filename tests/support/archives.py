"""Zip and tar archives, made in memory from a dict or a list of (name, content) pairs."""

import io
import tarfile
import warnings
import zipfile


def pairs(files):
    return files.items() if isinstance(files, dict) else files


def zip_of(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with warnings.catch_warnings(), zipfile.ZipFile(packed, "w", method) as archive:
        warnings.simplefilter("ignore")  # about a name that comes twice
        for name, content in pairs(files):
            archive.writestr(name, content)
    return packed.getvalue()


def tar_of(files, compression="", form=tarfile.PAX_FORMAT):
    """In place of bytes, a file may have a (type, target) pair, which makes it a link."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}", format=form) as archive:
        for name, content in pairs(files):
            header = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                header.type, header.linkname = content
                content = b""
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return packed.getvalue()
