"""Time every command, beside release 0.2.0 and a bare `import torch`.

    python -m benchmarks.commands --out DIR [CASE ...] [--sizes usual ten] [--modes cli-cold ...]

Run it from the repository's root, on Linux, with the networks' weights already in the Hugging Face cache.
DIR/timings.csv gains each row as it is measured, so Ctrl+C loses nothing. DIR/inputs and DIR/results are kept for the
next run; the latter has each command's output, and the models that each release made for itself.
"""

import argparse
import sys
import traceback
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import product
from pathlib import Path

from benchmarks.commands.case import SIZES, Case, Setup
from benchmarks.commands.cases import CASES, TARGET_1
from benchmarks.commands.cases.study import radiomics
from benchmarks.commands.measure import Measurement
from benchmarks.commands.modes import MODES, measure_modes
from benchmarks.commands.record import TORCH, Record
from benchmarks.commands.releases import NEW, OLD, OLD_COMMIT, OLD_PACK, release_of
from benchmarks.commands.runner import Runner
from benchmarks.commands.table import table_of_last_run


def parse() -> argparse.Namespace:
    about_modes = [f"  {name:15}{mode.about}" for name, mode in MODES.items()]
    epilog = "\n".join(["modes:", *about_modes, "", "cases:", *(f"  {name}" for name in CASES)])
    parser = argparse.ArgumentParser(description=__doc__, epilog=epilog, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("cases", nargs="*", default=["*"], help="names, patterns such as 'train-*', or target-1; by default, all")
    add("--out", type=Path, required=True)
    add("--skip", nargs="+", default=[], metavar="CASE")
    add("--sizes", nargs="+", choices=SIZES, default=["usual"])
    add("--quick", dest="sizes", action="store_const", const=["quick"], help="the same as --sizes quick")
    add("--modes", nargs="+", choices=MODES, default=[name for name in MODES if name != "together"], metavar="MODE")
    add("--releases", nargs="+", choices=[NEW, OLD], default=[NEW, OLD])
    add("--commit", help="time this commit as `new`, instead of the working tree")
    add("--pack", default="pancancer", choices=["pancancer", OLD_PACK], help=f"of `new`; {OLD} has only {OLD_PACK}")
    add("--rounds", type=int, default=1, help="measure this often, and take the median")
    add("--limit-minutes", type=float, default=120, help="a command that takes longer fails")
    add("--table", action="store_true", help="only print the table of the last run")
    options = parser.parse_args()
    for pattern in options.cases + options.skip:
        if not named(pattern):
            parser.error(f"no case is named {pattern!r}; --help lists them")
    options.out = options.out.resolve()
    return options


def named(*patterns: str) -> list[str]:
    """A command's name stands for all its cases."""
    patterns += TARGET_1 if "target-1" in patterns else ()
    return [name for name in CASES if any(fnmatch(name, each) or name.startswith(f"{each}:") for each in patterns)]


def make_runner(name: str, options: argparse.Namespace) -> Runner:
    commit = OLD_COMMIT if name == OLD else options.commit
    pack = OLD_PACK if name == OLD else options.pack
    return Runner(release_of(name, commit, pack, options.out / "releases"), options.out, 60 * options.limit_minutes)


def warm_up(runner: Runner) -> None:
    """Radiomics compiles its kernels once for each installation, which is no part of a command's time."""
    job = radiomics(Setup(runner, "quick"))
    runner.empty(job)
    runner.call(job, "preparation")
    runner.end_python()
    runner.import_torch()


def measure_case(case: Case, setup: Setup, modes: list[str]) -> Iterator[tuple[str, Measurement]]:
    try:
        job = case.job(setup)
    except Exception as error:  # one case must not end a run of hours
        traceback.print_exc()
        yield from ((mode, Measurement("not prepared", str(error))) for mode in modes)
    else:
        yield from measure_modes(setup.runner, case, job, modes)


def measure_all(runners: list[Runner], record: Record, options: argparse.Namespace) -> None:
    cases = [CASES[name] for name in named(*options.cases) if name not in named(*options.skip)]
    apart = options.modes != ["together"]
    if apart:
        for runner in runners:
            warm_up(runner)
    for number, (case, _) in enumerate(product(cases, range(options.rounds))):
        if apart or not number:  # again and again, since a machine's speed drifts
            record.add(TORCH, "", "", runners[0].release, runners[0].import_torch())
        for size, runner in product(options.sizes, runners):
            if (size == "ten" and not case.grows) or (runner.release.name == OLD and not case.in_old):
                continue
            for mode, measured in measure_case(case, Setup(runner, size), options.modes):
                record.add(case.name, size, mode, runner.release, measured)
            if apart:
                runner.end_python()


def main() -> None:
    options = parse()
    if options.table:
        print(table_of_last_run(options.out))
        return
    runners = [make_runner(name, options) for name in options.releases]
    record = Record(options.out)
    try:
        measure_all(runners, record, options)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        for runner in runners:
            runner.end_python()
        if record.rows:
            print(f"\n{table_of_last_run(options.out)}")
    sys.exit(1 if record.failures else 0)


if __name__ == "__main__":
    main()
