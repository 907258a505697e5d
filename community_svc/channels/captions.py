"""The words of a chat message: the caption, how many more files there are, and the link."""

import unicodedata
from bisect import bisect_left
from collections.abc import Callable

from community_svc.channels.contract import Message
from community_svc.domain.outcomes import Refused

CUT_MARK = "… [shortened]"
LINK_TOO_LONG = Refused("the post's link alone is too long for a message", retryable=False)
_JOINER = "\u200d"


def caption_of(message: Message) -> str:
    return message.text or message.alt_text


def more_files(message: Message, posters_shown: int) -> str:
    hidden = len(message.files) - posters_shown
    if hidden <= 0 or len(message.files) == 1:
        return ""
    if not posters_shown:
        return f"{hidden} files"
    return "+1 more file" if hidden == 1 else f"+{hidden} more files"


def lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def plain(
    message: Message, posters_shown: int, fits: Callable[[str], bool], mark: str = CUT_MARK
) -> str | None:
    """All the words as one text that fits; None if even the link does not."""
    footer = lines(more_files(message, posters_shown), message.post_url)
    return above(footer, caption_of(message), fits, mark=mark)


def above(
    footer: str,
    caption: str,
    fits: Callable[[str], bool],
    escape: Callable[[str], str] = str,
    mark: str = CUT_MARK,
) -> str | None:
    """As much of the caption as fits, once escaped, above the whole footer."""
    shown = shorten(caption, lambda start: fits(lines(escape(start), footer)), mark)
    text = lines(escape(shown), footer)
    return text if text and fits(text) else None


def shorten(text: str, fits: Callable[[str], bool], mark: str = CUT_MARK) -> str:
    """The text, or its longest start that fits with the mark. Empty if none does."""
    if fits(text):
        return text
    too_long = bisect_left(range(len(text)), True, key=lambda end: not fits(text[:end] + mark))
    if not too_long:
        return ""
    end = too_long - 1
    while end and _is_inside_a_character(text, end):
        end -= 1
    return text[:end] + mark


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", errors="replace")) // 2


def _is_inside_a_character(text: str, index: int) -> bool:
    """A reader's character can be many code points: accents, joined emoji, skin tones, flags."""
    before, after = text[index - 1], text[index]
    if _is_half_a_flag(after):
        start = index
        while start and _is_half_a_flag(text[start - 1]):
            start -= 1
        return (index - start) % 2 == 1
    return (
        _JOINER in (before, after)
        or unicodedata.category(after).startswith("M")
        or "\U0001f3fb" <= after <= "\U0001f3ff"  # skin tones
        or "\U000e0020" <= after <= "\U000e007f"  # the tags of a region's flag
        or "\u1160" <= after <= "\u11ff"  # the vowel and end of a decomposed Hangul syllable
    )


def _is_half_a_flag(character: str) -> bool:
    return "\U0001f1e6" <= character <= "\U0001f1ff"
