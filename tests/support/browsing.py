"""Finding things on the console's pages as a person does: by their role and their words."""

from tests.support import make_media

ROLES = (
    *("member", "viewer", "reviewer", "librarian"),
    *("tagger", "moderator", "operator", "custodian"),
)
# A notice fades, and a test on a busy machine could look too late.
RECORD_NOTICES = """new MutationObserver(() => {
    const shown = document.querySelector("#notices p:not(.unseen)");
    if (!shown || shown.recorded) return;
    shown.recorded = true;
    sessionStorage.setItem("noticed", shown.textContent);
}).observe(document, {childList: true, subtree: true})"""


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def field(within, name):
    """To Playwright, the label around a textarea also has the words that are in it."""
    labelled = within.get_by_label(name, exact=True)
    return labelled.or_(within.get_by_role("textbox", name=name, exact=True)).filter(visible=True)


def heading(page):
    return page.get_by_role("heading", level=1)


def problem(page):
    return page.locator(".problem")


def press(page, within, name, notice):
    """Press a button, and wait until the page says that it is done."""
    page.evaluate("sessionStorage.removeItem('noticed')")
    button(within, name).click()
    wait_for_notice(page, notice)


def wait_for_notice(page, notice):
    seen = "text => sessionStorage.getItem('noticed')?.includes(text)"
    page.wait_for_function(seen, arg=notice, polling=50)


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
