"""The services' peaks in `bench_memory`, with its 200 MiB video, beside release 0.1."""

from functools import partial

from tests.benchmarks import footage
from tests.benchmarks.bench_memory import APIS, WORKERS, peaks_of
from tests.benchmarks.measure import RELEASE, Comparison, interleave
from tests.upgrade import release


def run(options):
    peaks = partial(peaks_of, footage.clip_of_size((4 if options.smoke else 200) * footage.MIB))
    found = interleave(options.rounds, ours=peaks, theirs=partial(peaks, python=release.python()))
    for name in (*APIS, *WORKERS):
        figures = {side: [each[name] for each in rounds] for side, rounds in found.items()}
        work = f"Peak memory of the {name.replace('_', ' ').replace('api', 'API')}"
        yield Comparison(work, RELEASE, "MiB", **figures, at_most=1.1)
