"""The tools that the suite calls by name to see each kind of result."""

import base64
import io
import struct
import wave
import zlib

import rappmcp
from agents.basic_agent import BasicAgent


class _Fixture(BasicAgent):
    tool: str

    def __init__(self) -> None:
        super().__init__(name=self.tool, metadata={"description": self.__doc__})


class SimpleText(_Fixture):
    """Answers with text."""

    tool = "test_simple_text"

    def perform(self, **_: object) -> str:
        return "Plain text."


class Image(_Fixture):
    """Answers with an image."""

    tool = "test_image_content"

    def perform(self, **_: object) -> rappmcp.Result:
        return rappmcp.Result([black_pixel()])


class Audio(_Fixture):
    """Answers with a sound."""

    tool = "test_audio_content"

    def perform(self, **_: object) -> rappmcp.Result:
        return rappmcp.Result([silence()])


class EmbeddedResource(_Fixture):
    """Answers with a resource."""

    tool = "test_embedded_resource"

    def perform(self, **_: object) -> rappmcp.Result:
        return rappmcp.Result([note()])


class MixedContent(_Fixture):
    """Answers with text, an image and a resource."""

    tool = "test_multiple_content_types"

    def perform(self, **_: object) -> rappmcp.Result:
        return rappmcp.Result(["Three kinds.", black_pixel(), note()])


class Failure(_Fixture):
    """Raises."""

    tool = "test_error_handling"

    def perform(self, **_: object) -> str:
        raise RuntimeError("this tool always fails")


class Progress(_Fixture):
    """Reports progress three times."""

    tool = "test_tool_with_progress"

    def perform(self, **_: object) -> str:
        for done in 0, 50, 100:
            rappmcp.progress(done, 100)
        return "Done."


def note() -> dict[str, object]:
    resource = {"uri": "test://note", "mimeType": "text/plain", "text": "A note."}
    return {"type": "resource", "resource": resource}


def black_pixel() -> dict[str, object]:
    header = struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n"
    for chunk in b"IHDR" + header, b"IDAT" + zlib.compress(bytes(2)), b"IEND":
        png += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png).decode()}


def silence() -> dict[str, object]:
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16))
    data = base64.b64encode(file.getvalue()).decode()
    return {"type": "audio", "mimeType": "audio/wav", "data": data}
