"""Runs Wakeful and its peers in turn on one workload, and makes rows of the samples."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from statistics import median
from typing import NotRequired, TypedDict

from .measure import Sample, sample
from .platforms import CannotRun, Platform, Program
from .workloads import POOL_OF_ONE, PYTHON, Workload


class Row(TypedDict):
    language: str
    platform: str
    workload: str
    peer: str
    version: str  # of the peer
    unit: str
    ours: float
    theirs: float | None  # None, as are the ratios, if the peer cannot run
    ratio: float | None
    lowest: float | None  # of the ratios within a round
    highest: float | None
    reason: NotRequired[str]  # why the peer cannot run
    machine: NotRequired[str]


@dataclass
class Contestant:
    name: str
    programs: list[Program]
    version: str = ""
    failure: str = ""
    samples: dict[Program, list[Sample]] = field(default_factory=dict)

    def costs(self, metric: str) -> list[float]:
        """One for each round, from the program with the lowest median."""
        series = ([taken[metric] for taken in samples] for samples in self.samples.values())
        return min(series, key=median)


@cache
def install(platform: Platform, runtime: str) -> str | CannotRun:
    """The version, or the failure, which is remembered too."""
    if runtime == POOL_OF_ONE:
        return install(platform, "wakeful")
    try:
        return platform.install(runtime)
    except (CannotRun, FileNotFoundError) as error:
        return CannotRun(error)


def enter(platform: Platform, runtime: str, entry: str) -> Contestant:
    installed = install(platform, runtime)
    if isinstance(installed, CannotRun):
        return Contestant(runtime, [], failure=str(installed))
    programs = platform.programs("wakeful" if runtime == POOL_OF_ONE else runtime, entry)
    return Contestant(runtime, programs, installed)


def play_round(contestants: list[Contestant], workload: Workload, count: int) -> None:
    for contestant in contestants:
        its_workload = replace(workload, width=1) if contestant.name == POOL_OF_ONE else workload
        try:
            for program in [] if contestant.failure else contestant.programs:
                taken = sample(program, its_workload, count)
                contestant.samples.setdefault(program, []).append(taken)
        except CannotRun as error:
            contestant.failure = str(error)


def make_row(platform: Platform, name: str, unit: str, ours: list[float], peer: Contestant) -> Row:
    return Row(
        language=platform.language,
        platform=platform.name,
        workload=name,
        peer=peer.name,
        version=peer.version,
        unit=unit,
        ours=median(ours),
        theirs=None,
        ratio=None,
        lowest=None,
        highest=None,
    )


def add_peer_costs(row: Row, ours: list[float], theirs: list[float]) -> None:
    # A tiny run can fit in memory that was resident already, and so cost nothing.
    row["theirs"] = median(theirs)
    if min(ours) > 0:
        ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
        row["ratio"] = median(theirs) / median(ours)
        row["lowest"], row["highest"] = min(ratios), max(ratios)


def compare(platform: Platform, workload: Workload, peers: list[str], rounds: int) -> Iterator[Row]:
    """A peer that fails gets a row that says why. Raises CannotRun if Wakeful does."""
    entry = workload.entries[platform.language]
    ours = {workload.name: enter(platform, "wakeful", entry)}
    if workload.native and platform.language == PYTHON:
        ours[f"{workload.name}-native"] = enter(platform, "wakeful", workload.native)
    theirs = [enter(platform, peer, entry) for peer in peers]

    order = [*ours.values(), *theirs]
    for _ in range(rounds):
        play_round(order, workload, workload.count(platform.language))
        order.reverse()
        for wakeful in ours.values():
            if wakeful.failure:
                raise CannotRun(wakeful.failure)

    for name, wakeful in ours.items():
        for metric in wakeful.samples[wakeful.programs[0]][0]:
            costs = wakeful.costs(metric)
            for peer in theirs:
                row = make_row(platform, name + metric, workload.unit, costs, peer)
                if peer.failure:
                    row["reason"] = peer.failure.rpartition("\n")[2]
                else:
                    add_peer_costs(row, costs, peer.costs(metric))
                yield row
