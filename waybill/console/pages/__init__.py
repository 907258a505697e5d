"""One file for each group of pages, with its template of the same name."""

from flask import Flask

from waybill.console.pages import (
    channels,
    collections,
    comments,
    communities,
    composer,
    deliveries,
    erasures,
    holds,
    home,
    jobs,
    library,
    media,
    moderation,
    posts,
    review,
    transcripts,
    uploads,
)


def install(app: Flask) -> None:
    of_media = (review, media, comments, transcripts, library, uploads)
    of_posts = (composer, posts, moderation)
    of_operations = (deliveries, channels, communities, collections, jobs, holds, erasures)
    for module in (home, *of_media, *of_posts, *of_operations):
        app.register_blueprint(module.routes)
