"""Some cameras write a whole JPEG but for its end marker. Pillow takes that for half a download."""

import io
import re

from PIL import JpegImagePlugin

END = b"\xff\xd9"
START_OF_SCAN = 0xDA
BETWEEN_SCANS = {START_OF_SCAN, 0xC4, 0xDB, 0xDD}  # and the tables that a later scan may bring
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # but for the restart markers inside a scan
_RESTARTS = [b"\x35" * 64 + bytes([0xFF, 0xD0 + number]) for number in range(8)]
# A decoder may wait at a restart marker that comes early, but never at both of these first ones.
_ENDINGS = bytes(64), b"".join(_RESTARTS), b"".join(_RESTARTS[4:] + _RESTARTS[:4])


def with_end_marker(content: bytes) -> bytes | None:
    """The JPEG, ended after its last scan; or None if some of the picture is missing.

    A decoder that runs out of picture reads on into whatever follows. So the picture is whole if
    different endings give the same pixels.
    """
    picture = content[: _end_of_scans(content)].rstrip(b"\xff")  # which may pad a marker
    try:
        decoded = {_pixels(picture + ending + END) for ending in _ENDINGS}
    except OSError, SyntaxError:
        return None
    return picture + END if len(decoded) == 1 else None


def _end_of_scans(content: bytes) -> int:
    position, scanned = 2, False
    while marker := _MARKER.search(content, position):
        code = content[marker.end() - 1]
        if scanned and code not in BETWEEN_SCANS:
            return marker.start()
        scanned = scanned or code == START_OF_SCAN
        position = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2])
    return len(content)


def _pixels(content: bytes) -> bytes:
    return JpegImagePlugin.JpegImageFile(io.BytesIO(content)).tobytes()
