"""`waybill upload`"""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from waybill.cli.token import DEFAULT_ACTOR, DEFAULT_TENANT
from waybill.devstack.data_dir import DEFAULT_DATA_DIR, DataDir
from waybill.devstack.errors import StackError
from waybill.devstack.settings import setting

# Shorter than a backend's: someone is waiting, and running the command again resumes.
_RETRY_SECONDS = 10


def upload(
    context: typer.Context,
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE", readable=False)] = None,
    title: Annotated[str, Option(metavar="TEXT", help="For every file.")] = "",
    tag: Annotated[list[str] | None, Option(metavar="TEXT", help="Repeat for several.")] = None,
    reference: Annotated[
        list[str] | None, Option(metavar="ID", help="Such as a ticket. Repeat for several.")
    ] = None,
    collection: Annotated[str, Option(metavar="NAME", help="Such as support.")] = "",
    sha256: Annotated[bool, Option("--sha256", help="Have the service verify the bytes.")] = False,
    parallel: Annotated[int, Option(min=1, max=64, help="Parts to send at once.")] = 4,
    wait: Annotated[
        int, Option(metavar="SECONDS", min=0, max=86400, help="For each file's inspection.")
    ] = 120,
    post: Annotated[
        str | None, Option(metavar="COMMUNITY", help="Make one post of the files there.")
    ] = None,
    text: Annotated[str, Option(metavar="CAPTION", help="The post's words.")] = "",
    alt_text: Annotated[
        list[str] | None, Option(metavar="TEXT", help="One for each file of the post, in order.")
    ] = None,
    posting_rights: Annotated[
        bool, Option("--posting-rights", help="Confirm that you may post the files.")
    ] = False,
    operation_id: Annotated[
        str, Option(metavar="ID", help="The post's, to post the same thing once more.")
    ] = "",
    retry: Annotated[
        list[str] | None, Option(metavar="ID", help="A FAILED announcement of it to send again.")
    ] = None,
    data_dir: Annotated[
        Path, Option(metavar="DIR", help="The local stack, used unless --approval is given.")
    ] = DEFAULT_DATA_DIR,
    actor: Annotated[
        str | None, Option(metavar="ID", help=f"Who uploads to it.  [default: {DEFAULT_ACTOR}]")
    ] = None,
    tenant: Annotated[
        str | None, Option(metavar="ID", help=f"Their tenant.  [default: {DEFAULT_TENANT}]")
    ] = None,
    approval: Annotated[
        str | None,
        Option(metavar="HOST:PORT", envvar="WAYBILL_APPROVAL_ADDRESS", help="Another service."),
    ] = None,
    community: Annotated[
        str | None,
        Option(
            metavar="HOST:PORT", envvar="WAYBILL_COMMUNITY_ADDRESS", help="With it, for --post."
        ),
    ] = None,
    token: Annotated[
        str | None, Option(metavar="JWT", help="A member's token.  [default: $WAYBILL_TOKEN]")
    ] = None,
    tls: Annotated[
        bool, Option("--tls", envvar="WAYBILL_CLIENT_TLS", help="Implied by the next three.")
    ] = False,
    ca_file: Annotated[
        Path | None,
        Option(metavar="PEM", envvar="WAYBILL_CLIENT_CA_FILE", help="The authority to trust."),
    ] = None,
    cert_file: Annotated[
        Path | None,
        Option(metavar="PEM", envvar="WAYBILL_CLIENT_CERT_FILE", help="For mutual TLS."),
    ] = None,
    key_file: Annotated[
        Path | None, Option(metavar="PEM", envvar="WAYBILL_CLIENT_KEY_FILE", help="Its key.")
    ] = None,
) -> None:
    """Upload photos and videos, and print each one's media id and state.

    Run again on an unchanged file, it resumes the upload or prints the media that it became.
    With --post they become one post, which may also be of --text alone.
    """
    files = files or []
    if post is None and not files:
        context.fail("Missing argument 'FILE'.")
    if post is None and (text or alt_text or posting_rights or operation_id or retry):
        context.fail("The options of a post need --post COMMUNITY.")

    from waybill.cli.file_uploads import upload_files
    from waybill.cli.posting import PlannedPost
    from waybill.client import Client, Tls, mint_token
    from waybill.client.retries import Token

    planned = None
    if post is not None:
        planned = PlannedPost(post, text, alt_text or [], posting_rights, operation_id, retry or [])
        planned.check(files)
        if bool(approval) != bool(community):
            raise StackError("to post elsewhere, give both --approval and --community")
    token = token or setting(os.environ, "WAYBILL_TOKEN")
    if token and (actor or tenant):
        raise StackError("--actor and --tenant cannot be used with --token or WAYBILL_TOKEN")
    bearer: Token | None = token
    if not approval:
        stack = DataDir(data_dir).info()
        approval, community = stack.approval, stack.community
        bearer = token or partial(
            mint_token,
            stack.jwt_secret,
            actor=actor or DEFAULT_ACTOR,
            tenant=tenant or DEFAULT_TENANT,
            roles=["member"],
            issuer=setting(os.environ, "WAYBILL_JWT_ISSUER"),
        )
    if not bearer:
        raise StackError(f"set WAYBILL_TOKEN or --token to a member's token for {approval}")
    pem_files = Tls(ca_file=ca_file, cert_file=cert_file, key_file=key_file)
    fields = {
        "title": title,
        "tags": tag or [],
        "references": reference or [],
        "collection": collection,
        "sha256": sha256,
    }
    try:
        with Client(
            approval=approval,
            community=community if planned else None,
            token=bearer,
            tls=pem_files if tls or pem_files != Tls() else None,
            retry_for=_RETRY_SECONDS,
        ) as client:
            media = upload_files(client, files, fields, parallel=parallel, wait=wait)
            succeeded = planned.submit(client, media, wait) if planned else len(media) == len(files)
    except ValueError as error:
        raise StackError(str(error)) from None
    except KeyboardInterrupt:
        typer.echo("Stopped. The same command resumes.", err=True)
        raise typer.Exit(130) from None
    if not succeeded:
        raise typer.Exit(1)
