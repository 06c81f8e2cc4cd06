"""Small xplanes, made to measure. The field numbers are those of XLA's xplane.proto."""

from . import FIXTURES

SESSION = "plugins/profile/one"
MARKER = next((FIXTURES / "tensorflow/tf26-steps").glob("*profile-empty")).read_bytes()


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def names(number, table):
    entries = (field(1, i) + field(2, field(1, i) + field(2, name)) for name, i in table.items())
    return b"".join(field(number, entry) for entry in entries)


def plane(name, events, **other_lines):
    """Events are (name, start, duration, stats), with times in microseconds."""
    event_ids, stat_ids = {}, {}
    lines = b""
    for number, (title, content) in enumerate({"main": events, **other_lines}.items(), 1):
        line = field(1, number) + field(2, title)
        for event, start, duration, stats in content:
            body = field(1, event_ids.setdefault(event, len(event_ids) + 1))
            body += field(2, start * 10**6) + field(3, duration * 10**6)
            for key, value in stats.items():
                stat = field(1, stat_ids.setdefault(key, len(stat_ids) + 1))
                body += field(4, stat + field(4 if isinstance(value, int) else 5, value))
            line += field(4, body)
        lines += field(3, line)
    return field(1, field(2, name) + lines + names(4, event_ids) + names(5, stat_ids))


def host(name="/host:CPU", **marks):
    """Two steps of 1,000 us, each with a wait of 250 for tf.data."""
    events = []
    for number in (0, 1):
        start = 1000 * number
        stats = {"step_num": number, **(marks or {"_r": 1, "group_id": number})}
        events += [
            ("train", start, 1000, stats),
            ("IteratorGetNextOp::DoCompute", start, 250, {}),
            ("Iterator::Batch", start + 10, 200, {}),
        ]
    return plane(name, events)


def timed_host(start):
    """One that says it was recorded for five seconds, from so many after a fixed day."""
    keys = {"profile_start_time": 1, "profile_stop_time": 2}
    times = [(1_790_000_000 + start + seconds) * 10**9 for seconds in (0, 5)]
    stats = b"".join(field(6, field(1, i + 1) + field(3, time)) for i, time in enumerate(times))
    return host() + field(1, field(2, "Task Environment") + names(5, keys) + stats)


def gpu(kernels=2):
    events = [("gemm", 1000 * i + 400, 500, {"kernel_details": "regs:32"}) for i in range(kernels)]
    return plane("/device:GPU:0", events)


SOUND = host() + gpu() + field(4, "node7")
