"""What a media's row says of its stored playback."""

import sqlalchemy as sa

from approval_svc.db.media_rows import MediaRow, this
from approval_svc.db.tables import media

NO_PREVIEW = dict.fromkeys(["preview_recipe", "preview_extension", "preview_expire_time"])


def forget_preview(conn: sa.Connection, row: MediaRow) -> None:
    """Forget the preview that this row names, but not one that has been made since."""
    conn.execute(
        sa.update(media)
        .where(this(row), media.c.preview_expire_time == row.preview_expire_time)
        .values(NO_PREVIEW)
    )
