"""The client for asyncio. Errors, `Tls` and all else that does not wait are in `waybill.client`."""

from waybill.client.aio.connection import Client
from waybill.client.aio.drafts import Draft, upload
from waybill.client.aio.paging import follow, items, pages

__all__ = ["Client", "Draft", "follow", "items", "pages", "upload"]
