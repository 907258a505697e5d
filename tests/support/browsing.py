"""Finding things on the console's pages as a person does: by their role and their words."""

from playwright.sync_api import expect

from tests.support import make_media

ROLES = (
    *("member", "viewer", "reviewer", "librarian"),
    *("tagger", "moderator", "operator", "custodian"),
)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def field(within, name):
    return within.get_by_label(name, exact=True).filter(visible=True)


def heading(page):
    return page.get_by_role("heading", level=1)


def problem(page):
    return page.locator(".problem")


def press(page, within, name, notice):
    """Press a button, and wait until the page says that it is done."""
    page.evaluate("document.getElementById('notices').replaceChildren()")
    button(within, name).click()
    expect(page.locator("#notices")).to_contain_text(notice)


def confirm(page, opener, name, notice, within=None, **fields):
    """Open a dialog, fill in the fields whose labels start with these words, and send it."""
    button(within or page, opener).click()
    dialog = page.get_by_role("dialog")
    for label, value in fields.items():
        dialog.get_by_label(label).fill(value)
    press(page, dialog, name, notice)


def choose_files(within, *paths):
    within.locator("[type=file]").set_input_files(paths)


def photo_file(folder, name="rose.jpg"):
    (path := folder / name).write_bytes(make_media.photo())
    return path


def wait_for_video(page):
    page.wait_for_function("() => document.querySelector('waybill-player video')?.readyState > 1")


def position(page):
    return page.locator("waybill-player video").evaluate("video => video.currentTime")
