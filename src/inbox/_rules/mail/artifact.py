"""Getting a stored artifact back."""

from __future__ import annotations

from inbox._core.context import Context
from inbox._core.rows import artifact_record
from inbox._core.view import View
from inbox._errors import InvalidInput, NotFound, quoted
from inbox._input import values
from inbox._results import ArtifactResult
from inbox._wording import command


def artifact(context: Context, artifact_id: str) -> ArtifactResult:
    """A stored artifact with its bytes."""
    artifact_id = values.label(artifact_id, "the artifact's id")

    def look(view: View) -> ArtifactResult:
        row = view.one(
            "SELECT a.*, b.content FROM artifacts a LEFT JOIN blobs b ON b.sha256 = a.sha256 "
            "WHERE a.artifact_id = ?",
            (artifact_id,),
        )
        if row is None:
            raise NotFound(
                f"there is no artifact {quoted(artifact_id)}",
                f"An artifact's id starts with art_. See a thread's with: {command('show', thread='ID')}",
                {"artifact_id": artifact_id},
            )
        if row["sha256"] is None:
            raise InvalidInput(
                f"{artifact_id} is a link, so no bytes are stored: {row['path']}",
                "Fetch it yourself if you trust it; inbox never does.",
                {"url": row["path"]},
            )
        return ArtifactResult(artifact=artifact_record(row), output=None, content=bytes(row["content"]))

    return context.read(look)
