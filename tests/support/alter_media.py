"""What phones, editors and recorders do to a video without encoding it again."""

import heapq
import io
import struct

import av


def remux(*parts, format, options=None, last_frame_seconds=None):
    """Parts, each of bytes and the second at which it starts, in the streams of the first."""
    saved = io.BytesIO()
    with av.open(saved, "w", format=format, options=options or {}) as output:
        streams, packets = [], []
        for data, start in parts:
            with av.open(io.BytesIO(data)) as source:
                streams = streams or [_stream_like(each, output) for each in source.streams]
                for packet in filter(_has_data, source.demux()):
                    shift = round(start / packet.time_base)
                    packet.pts += shift
                    packet.dts = None if packet.dts is None else packet.dts + shift
                    packet.stream = streams[packet.stream.index]
                    packets.append(packet)
        if last_frame_seconds:
            last = max((each for each in packets if each.stream.type == "video"), key=_time)
            last.duration = round(last_frame_seconds / last.time_base)
        output.mux(packets)
    return saved.getvalue()


def side_by_side(*files, format):
    """All the streams of each file, in this order."""
    saved = io.BytesIO()
    with av.open(saved, "w", format=format) as output:
        runs = []
        for data in files:
            with av.open(io.BytesIO(data)) as source:
                streams = [_stream_like(each, output) for each in source.streams]
                runs.append(list(filter(_has_data, source.demux())))
                for packet in runs[-1]:
                    packet.stream = streams[packet.stream.index]
        output.mux(list(heapq.merge(*runs, key=_time)))
    return saved.getvalue()


def with_edits(data, *edits):
    """An MP4 or MOV that shows these (start, seconds). A start of None is a pause."""
    movie_ticks_a_second = int.from_bytes(data.partition(b"mvhd")[2][12:16])

    def edit(track):
        ticks_a_second = int.from_bytes(track.partition(b"mdhd")[2][12:16])
        # The muxer's own edit skips the encoder's delay.
        delay = int.from_bytes(track.partition(b"elst")[2][12:16])
        entries = b"".join(
            struct.pack(
                ">IiI",
                round(movie_ticks_a_second * seconds),
                -1 if start is None else delay + round(start * ticks_a_second),
                1 << 16,
            )
            for start, seconds in edits
        )
        edit_list = box(b"elst", len(edits).to_bytes(8) + entries)
        return _change(track, [b"edts"], lambda _: edit_list)

    return _change(data, [b"moov", b"trak"], edit)


def with_clean_aperture(data, size, margins):
    """An MP4 or MOV of one track, whose picture of `size` loses (left, top, right, bottom)."""
    aperture = clean_aperture(size, margins)
    path = [b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd"]
    return _change(data, path, lambda table: table[:8] + box(table[12:16], table[16:] + aperture))


def clean_aperture(size, margins):
    left, top, right, bottom = margins
    kept = size[0] - left - right, 1, size[1] - top - bottom, 1
    return box(b"clap", struct.pack(">8i", *kept, left - right, 2, top - bottom, 2))


def with_property(data, added):
    """A HEIC or AVIF whose first picture has one more property, which applies before any turn."""
    count = 0

    def add(properties):
        nonlocal count
        count = 1 + len(list(_split(properties)))
        return properties + added

    def associate(table):
        turns = sum(name in data for name in (b"irot", b"imir"))
        place = 11 + table[10] - turns
        return (
            table[:10]
            + bytes([table[10] + 1])
            + table[11:place]
            + bytes([0x80 | count])
            + table[place:]
        )

    def move(table):
        """Each item has one extent, whose offset, or else base offset, is in the file."""
        has_base = bool(table[5] >> 4)
        size = (len(table) - 8) // int.from_bytes(table[6:8])
        moved = bytearray(table)
        for end in range(8 + size, len(table) + 1, size):
            place = end - (14 if has_base else 8)
            offset = int.from_bytes(table[place : place + 4]) + len(added) + 1
            moved[place : place + 4] = offset.to_bytes(4)
        return bytes(moved)

    def change(meta):
        boxes = _change(meta[4:], [b"iprp", b"ipco"], add)
        return meta[:4] + _change(_change(boxes, [b"iprp", b"ipma"], associate), [b"iloc"], move)

    return _change(data, [b"meta"], change)


def with_pixel_crop(data, size, margins):
    """The same for Matroska or WebM, which is written anew with no sizes or index to go stale."""
    format = "webm" if b"webm" in data[:64] else "matroska"
    data = remux((data, 0), format=format, options={"live": "1", "write_crc32": "0"})
    ids = b"\x54\xcc", b"\x54\xbb", b"\x54\xdd", b"\x54\xaa"
    crop = b"".join(id + bytes([0x81, each]) for id, each in zip(ids, margins, strict=True))
    width = data.index(b"\xb0\x81" + bytes([size[0]]))
    tracks = data.rindex(b"\x16\x54\xae\x6b", 0, width) + 4
    entry = tracks + 9 - data[tracks].bit_length() + 1
    grown = bytearray(data[:width] + crop + data[width:])
    for place in tracks, entry, width - 1:
        end = place + 9 - data[place].bit_length()
        grown[place:end] = (int.from_bytes(data[place:end]) + len(crop)).to_bytes(end - place)
    return bytes(grown)


def box(name, content):
    return (8 + len(content)).to_bytes(4) + name + content


def _change(boxes, path, change):
    if not path:
        return change(boxes)
    return b"".join(
        box(name, _change(content, path[1:], change) if name == path[0] else content)
        for name, content in _split(boxes)
    )


def _split(boxes):
    while boxes:
        size = int.from_bytes(boxes[:4])
        yield boxes[4:8], boxes[8:size]
        boxes = boxes[size:]


def _stream_like(stream, output):
    return output.add_stream_from_template(stream, opaque=True)


def _has_data(packet):
    return packet.size


def _time(packet):
    return packet.pts * packet.time_base
