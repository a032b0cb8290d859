"""Counts what one empty task costs its submitter and its worker, in all and under a lock.

Callgrind gives the total and the profile. It cannot tell when a lock is held, so the rest comes
from lackey, the valgrind tool that traces every instruction and memory access.
A lock is a byte that an atomic exchange takes and the next write releases, as parking_lot's is.
It needs x86-64 Linux, valgrind and objdump.
"""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

TASKS = 2000
LINE_BYTES = 64
# How far a thread's frames and thread-locals may lie from the address that it printed.
STACK_REACH = 64 * 1024
# Where valgrind loads a position-independent program.
LOAD_ADDRESS = 0x108000


@dataclass
class Task:
    instructions: int = 0
    locked_instructions: int = 0
    locks: int = 0
    # The cache lines used under a lock, apart from the thread's own.
    lines: set[int] = field(default_factory=set)
    written: set[int] = field(default_factory=set)


@dataclass
class Side:
    mark: int
    stack: int
    tasks: list[Task] = field(default_factory=list)


class Access(NamedTuple):
    # An instruction (I), or its load (L), store (S) or both (M).
    kind: str
    address: int
    size: int


def exchanges(program: Path) -> set[int]:
    """The addresses of the program's atomic exchanges."""
    code = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", program], text=True)
    found = re.findall(r"^ *([0-9a-f]+):\t(?:lock cmpxchg|xchg) ", code, re.MULTILINE)
    return {LOAD_ADDRESS + int(address, 16) for address in found}


def accesses_by_task(
    trace: Iterable[str], sides: Iterable[Side]
) -> Iterator[tuple[Side, list[Access]]]:
    """What each side's thread did from one write of its mark to the next."""
    by_mark = {side.mark: side for side in sides}
    by_thread: dict[str, list[Access]] = {}
    thread = ""
    for entry in trace:
        if switch := re.search(r"SCHED\[(\d+)\]: +acquired", entry):
            thread = switch[1]
        kind = entry[:3].strip()
        if kind not in ("I", "L", "S", "M"):
            continue
        at, size = entry[3:].split(",")
        access = Access(kind, int(at, 16), int(size))
        if kind == "S" and access.address in by_mark:
            if thread in by_thread:
                yield by_mark[access.address], by_thread[thread]
            by_thread[thread] = []
        elif thread in by_thread:
            by_thread[thread].append(access)


def locked_ranges(accesses: list[Access], atomic: set[int]) -> Iterator[range]:
    """From each taking of a lock to its release. A byte that is never released is only a flag."""
    taken_at: dict[int, int] = {}
    instruction = 0
    for index, (kind, address, size) in enumerate(accesses):
        if kind == "I":
            instruction = address
        elif kind != "L" and address in taken_at:
            yield range(taken_at.pop(address), index)
        elif kind == "M" and size == 1 and instruction in atomic:
            taken_at[address] = index


def count_task(accesses: list[Access], stack: int, atomic: set[int]) -> Task:
    ranges = list(locked_ranges(accesses, atomic))
    task = Task(instructions=sum(access.kind == "I" for access in accesses), locks=len(ranges))
    for kind, address, size in (accesses[index] for index in set().union(*ranges)):
        if kind == "I":
            task.locked_instructions += 1
        elif abs(address - stack) > STACK_REACH:
            lines = {address // LINE_BYTES, (address + size - 1) // LINE_BYTES}
            task.lines |= lines
            if kind != "L":
                task.written |= lines
    return task


def callgrind(program: Path, profile: Path) -> float:
    """The mean instructions per task, of all threads together. Leaves the profile in `profile`."""
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "callgrind.out")
        window = ["--zero-before=*::start_counting", "--dump-before=*::stop_counting"]
        tool = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={output}", *window]
        subprocess.check_output([*tool, str(program), str(TASKS)])
        counts = output.with_suffix(".out.1").read_text()
    # Calls that began before the count mislead `callgrind_annotate` in two ways: the summary has
    # their cost twice, and with a call count of 0 that cost is shown as the caller's own.
    counts = re.sub(r"^summary: .*\n", "", counts, flags=re.MULTILINE)
    profile.write_text(counts.replace("\ncalls=0 ", "\ncalls=1 "))
    return int(re.findall(r"^totals: (\d+)", counts, re.MULTILINE)[0]) / TASKS


def measure(program: Path) -> dict[str, list[Task]]:
    with tempfile.NamedTemporaryFile("r") as trace:
        tool = ["valgrind", "--tool=lackey", "--trace-mem=yes", "--trace-sched=yes"]
        command = [*tool, f"--log-file={trace.name}", str(program), str(TASKS)]
        printed = map(str.split, subprocess.check_output(command, text=True).splitlines())
        sides = {name: Side(int(mark, 16), int(stack, 16)) for name, mark, stack in printed}
        atomic = exchanges(program)
        for side, accesses in accesses_by_task(trace, sides.values()):
            side.tasks.append(count_task(accesses, side.stack, atomic))
    for name, side in sides.items():
        # No mark follows the last task.
        if (seen := len(side.tasks) + 1) != TASKS:
            raise SystemExit(f"The trace shows {seen} of {TASKS} tasks on the {name} side.")
        if not any(task.locks for task in side.tasks):
            raise SystemExit(f"The trace shows no lock on the {name} side.")
    # The first tasks warm up.
    return {name: side.tasks[TASKS // 10 :] for name, side in sides.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built `instructions` benchmark")
    parser.add_argument("--profile", type=Path, default=os.devnull, help="keep callgrind's file")
    arguments = parser.parse_args()
    if not arguments.program.is_file():
        parser.error(f"{arguments.program} is not a file")
    tasks = measure(arguments.program.resolve())
    submit, worker = tasks["submit"], tasks["worker"]
    written = {line for task in submit + worker for line in task.written}
    both = {line for task in submit for line in task.lines}
    both &= {line for task in worker for line in task.lines}
    rows: dict[str, Callable[[Task], int]] = {
        "Instructions": lambda task: task.instructions,
        "Locks taken": lambda task: task.locks,
        "Instructions under a lock": lambda task: task.locked_instructions,
        "Cache lines used under a lock": lambda task: len(task.lines),
        "Of those, lines that either side writes": lambda task: len(task.lines & written),
        "Of those, lines that both sides use": lambda task: len(task.lines & written & both),
    }
    print("| One task: median (mean) | Submitter | Worker |\n|---|--:|--:|")
    for label, count in rows.items():
        counts = [[count(task) for task in side] for side in (submit, worker)]
        cells = [f"{statistics.median_low(c)} ({statistics.mean(c):.1f})" for c in counts]
        print(f"| {label} | {' | '.join(cells)} |")
    total = callgrind(arguments.program.resolve(), arguments.profile)
    print(f"\nCallgrind, all threads: {total:.1f} instructions a task.")


if __name__ == "__main__":
    main()
