"""Getting a stored artifact back."""

from __future__ import annotations

import os

from inbox._core.context import Context
from inbox._core.rows import View, artifact_record
from inbox._errors import InvalidInput, NotFound, quoted
from inbox._input import values
from inbox._input.files import checked_path
from inbox._model import ArtifactResult


def artifact(context: Context, artifact_id: str, output: str | os.PathLike[str] | None) -> ArtifactResult:
    artifact_id = values.label(artifact_id, "the artifact's id")
    path = None if output is None else checked_path(context, output, "--output")

    def look(view: View) -> ArtifactResult:
        row = view.one(
            "SELECT a.*, b.content FROM artifacts a LEFT JOIN blobs b ON b.sha256 = a.sha256 "
            "WHERE a.artifact_id = ?",
            (artifact_id,),
        )
        if row is None:
            raise NotFound(
                f"there is no artifact {quoted(artifact_id)}",
                "An artifact's id starts with art_. See a thread's with: inbox show --thread ID",
                {"artifact_id": artifact_id},
            )
        if row["sha256"] is None:
            raise InvalidInput(
                f"{artifact_id} is a link, so no bytes are stored: {row['path']}",
                "Fetch it yourself if you trust it; inbox never does.",
                {"url": row["path"]},
            )
        return ArtifactResult(artifact=artifact_record(row), output=None, content=bytes(row["content"]))

    result = context.read(look)
    if path is not None:
        try:
            with open(path, "wb") as file:
                file.write(result.content)
        except OSError as error:
            raise InvalidInput(
                f"cannot write --output {quoted(path)}: {error.strerror}",
                "Name a file in a folder you can write to.",
            ) from None
        result.output = os.path.abspath(path)
    return result
