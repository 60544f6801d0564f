"""The chains of registered rewrites that apply to a program, each with an estimate of its solve effort."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from formulations.core.model import CompiledModel
from formulations.core.program import LinearProgram, Size
from formulations.errors import UnsupportedError
from formulations.rewrites.auto.structure import MIN_DENSITY
from formulations.rewrites.registry import REWRITES
from formulations.solvers.dense import Dense
from formulations.solvers.protocol import Settings
from formulations.study.fingerprints import hash_program

type Chain = tuple[str, ...]

# These apply to every LP, so they are tried at the end of every chain.
LP_STEPS = ("dual", "lazy")
# `lazy` ends with about this many rows for each column, so it needs more inequalities than that to gain.
MIN_LAZY_ROW_RATIO = 4


@dataclass(frozen=True)
class ModelVariant:
    """One formulation after the rewrites in `steps`."""

    formulation: int
    steps: Chain
    size: Size
    digest: str
    """Of the rewritten program's content."""
    supports_dense: bool = False
    solving_step: str = ""
    """The last step, if it leaves the program as it is and changes how that is solved."""
    active_row_fraction: float = 1.0
    """An estimate of the fraction of the rows that `lazy` adds."""

    @property
    def effort(self) -> float:
        """An estimate that only orders an LP's candidates: one pass over the matrix for each row."""
        return self.size.rows * (self.size.nonzeros + self.size.columns) * self.active_row_fraction**2

    @property
    def final_steps(self) -> Chain:
        return tuple(step for step in self.steps if step in LP_STEPS or step == self.solving_step)


def collect_variants(apply_chains: Callable[[Sequence[Chain]], list[ModelVariant]]) -> list[ModelVariant]:
    """Try no rewrite, each rewrite, and each pair that starts with one that applies.

    Each call of `apply_chains` gets one batch, so that a rewrite that exceeds a limit loses only its batch.
    """
    names = [name for name in REWRITES if name not in LP_STEPS]
    variants = [each for chain in [(), *((name,) for name in names)] for each in apply_chains([chain])]
    for (first,) in [each.steps for each in variants if len(each.steps) == 1 and not each.final_steps]:
        variants += apply_chains([(first, second) for second in names if second != first])
    return variants


def list_variants(
    model: CompiledModel, formulation: int, chains: Sequence[Chain], settings: Settings
) -> list[ModelVariant]:
    """The variant of each chain that applies, alone and followed by LP_STEPS."""

    @cache
    def apply_chain(chain: Chain) -> LinearProgram:
        if not chain:
            return model.program
        program, rewrite = apply_chain(chain[:-1]), REWRITES[chain[-1]]
        if not rewrite.accepts(program):
            raise UnsupportedError(f"{rewrite.name} does not support the program's features.")
        return rewrite.apply(program, settings).program

    variants: list[ModelVariant] = []
    for chain in chains:
        with suppress(UnsupportedError):
            program = apply_chain(chain)
            if chain and program is apply_chain(chain[:-1]):
                variant = ModelVariant(formulation, chain, program.size, hash_program(program))
                variants.append(replace(variant, solving_step=chain[-1]))
                continue
            variants += _describe_program(program, formulation, chain)
            variants += _describe_program(apply_chain((*chain, "dual")), formulation, (*chain, "dual"))
    apply_chain.cache_clear()  # the model process collects no reference cycles
    return variants


def _describe_program(program: LinearProgram, index: int, steps: Chain) -> Iterator[ModelVariant]:
    variant = ModelVariant(index, steps, program.size, hash_program(program))
    if program.is_mip:
        yield variant
        return
    yield replace(variant, supports_dense=_supports_dense(program))
    rows, columns, _ = program.size
    inactive_count = int((program.row_lower != program.row_upper).sum()) - MIN_LAZY_ROW_RATIO * columns
    if inactive_count > 0:
        lazy = replace(variant, steps=(*steps, "lazy"), solving_step="lazy")
        yield replace(lazy, active_row_fraction=1 - inactive_count / rows)


def _supports_dense(program: LinearProgram) -> bool:
    rows, columns, nonzeros = program.size
    if rows < columns and nonzeros >= MIN_DENSITY * rows * columns:
        with suppress(UnsupportedError):
            return bool(Dense().load(program, Settings()))
    return False
