"""The recipes that a search may try: the initial candidates, and the neighbors of each."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from formulations.errors import InputError
from formulations.results.grouping import group_by
from formulations.rewrites.recipe import Recipe
from formulations.solvers.highs import METHODS
from formulations.tuning.options import OPTION_SPACES, OptionSpace, get_solver_family
from formulations.tuning.variants import Chain, ModelVariant

AUTO, CP_SAT, DENSE, HIGHS = (Recipe((), name) for name in ("auto", "cp-sat", "dense", "highs"))
# The speed-up that each rewrite or override must give. The many small gains of an integer model's overrides
# add up, so each of those needs only the second.
COMPLEXITY_PENALTY, MIP_OVERRIDE_PENALTY = 1.08, 1.02
# The number of an LP's variants that are tried, besides each formulation as written and its dual.
MAX_VARIANTS = 3
# A variant whose effort is this many times the lowest is not tried.
MAX_EFFORT_RATIO = 30
# A longer chain of rewrites is tried if it leaves at most this fraction of a shorter chain's effort.
MIN_REDUCTION_RATIO = 0.9
# The option override that each name of a HiGHS method stands for.
METHOD_OVERRIDES = {name: ",".join(f"{k}={v}" for k, v in each.items()) for name, each in METHODS.items()}


@dataclass(frozen=True)
class Candidate:
    """A formulation's index, and the rewrites and option overrides that are added to the recipe `base`."""

    formulation: int
    base: Recipe
    steps: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()

    @property
    def change_count(self) -> int:
        return len(self.steps) + len(self.overrides)

    @property
    def method(self) -> Candidate:
        """The same candidate without the overrides that only change the presolve."""
        return replace(self, overrides=tuple(each for each in self.overrides if "presol" not in each.lower()))

    @property
    def recipe(self) -> str:
        """An override that selects a HiGHS method is written as that method's name."""
        name = next((n for n, each in METHOD_OVERRIDES.items() if each in self.overrides), self.base.solver)
        added = (
            _parse_options(each).items() for each in self.overrides if each != METHOD_OVERRIDES.get(name)
        )
        return str(Recipe(self.steps + self.base.rewrites, name, sum(map(tuple, added), self.base.options)))


@dataclass(frozen=True)
class SearchSpace:
    """The candidates for some formulations of one problem. The first of `bases` is the baseline solver."""

    variants: Sequence[ModelVariant]
    bases: Sequence[Recipe]
    is_mip: bool
    extra_bases: Collection[Recipe] = ()
    """Those of AUTO, CP_SAT and DENSE that are tried too."""

    @property
    def defaults(self) -> list[Candidate]:
        """Each formulation as written on the baseline solver, by increasing effort."""
        written = sorted((each for each in self.variants if not each.steps), key=lambda each: each.effort)
        return [Candidate(each.formulation, self.bases[0]) for each in written]

    def select_formulations(self, indices: Collection[int]) -> SearchSpace:
        return replace(self, variants=[each for each in self.variants if each.formulation in indices])

    def compute_score(self, candidate: Candidate, *times: float) -> float:
        """The sum of the logarithms of `times`, each with the penalty for the complexity of `candidate`."""
        override_penalty = MIP_OVERRIDE_PENALTY if self.is_mip else COMPLEXITY_PENALTY
        penalty = COMPLEXITY_PENALTY ** len(candidate.steps) * override_penalty ** len(candidate.overrides)
        return sum(math.log(seconds * penalty) for seconds in times)

    def get_options(self, base: Recipe) -> OptionSpace:
        """Empty for a solver that has no entry in OPTION_SPACES."""
        spaces = OPTION_SPACES.get(get_solver_family(base.solver))
        return spaces[self.is_mip] if spaces else OptionSpace()

    def list_initial_candidates(self) -> list[Candidate]:
        """Each promising variant with each initial set of overrides, the most promising first."""
        variants = self._select_variants()
        dense = (each for each in variants if DENSE in self.extra_bases and each.supports_dense)
        candidates = [Candidate(each.formulation, DENSE, each.steps) for each in dense]
        rank_count = 1 if self.is_mip else 3
        for base in self.bases:
            for rank, overrides in enumerate(self.get_options(base).initial_overrides):
                for index, variant in enumerate(variants):
                    plain = Candidate(variant.formulation, base, variant.steps)
                    if variant.steps and base.rewrites:  # the user has chosen the rewrites
                        continue
                    if "lazy" in variant.steps:  # only the simplex method has a warm start
                        candidates.append(plain)
                    elif rank < rank_count or not index or not variant.steps:
                        candidates.append(self.apply_overrides(plain, overrides))
        if CP_SAT in self.extra_bases:
            candidates += [replace(each, base=CP_SAT) for each in self.defaults]
        return list(dict.fromkeys([*candidates, *self.defaults]))

    def parse_candidate(self, formulation: int, text: str) -> Candidate:
        """The candidate of the recipe `text`, with overrides for its options where they express them."""
        recipe = Recipe.parse(text)
        if recipe.solver in METHODS:
            options = (_parse_options(METHOD_OVERRIDES[recipe.solver]) | dict(recipe.options)).items()
            known = self.get_options(HIGHS).option_overrides
            overrides = tuple(each for each in known if _parse_options(each).items() <= options)
            if _parse_options(",".join(overrides)).items() == options:
                return Candidate(formulation, HIGHS, recipe.rewrites, overrides)
        return Candidate(formulation, replace(recipe, rewrites=()), recipe.rewrites)

    def list_neighbors(self, candidate: Candidate) -> list[Candidate]:
        """Add one override, which replaces any that sets the same option."""
        overrides = self.get_options(candidate.base).option_overrides
        neighbors = dict.fromkeys(self.apply_overrides(candidate, [each]) for each in overrides)
        return [each for each in neighbors if each != candidate]

    def list_simplifications(self, candidate: Candidate) -> list[Candidate]:
        """Remove one override."""
        plain, overrides = replace(candidate, overrides=()), candidate.overrides
        return [self.apply_overrides(plain, set(overrides) - {removed}) for removed in overrides]

    def group_overrides(self, candidate: Candidate) -> list[list[str]]:
        """The overrides that the base of `candidate` admits. Those of one group exclude each other."""
        overrides = [each.overrides[0] for each in self.list_neighbors(replace(candidate, overrides=()))]
        return list(group_by(overrides, lambda each: min(_get_keys(each))).values())

    def list_nearby_chains(self, candidate: Candidate) -> list[Chain]:
        """The rewrites of `candidate`, and each chain that has one more or one fewer."""
        steps = candidate.steps
        variants = [] if candidate.base.rewrites else self._list_distinct()
        chains = (each.steps for each in variants if each.formulation == candidate.formulation)
        return [steps, *(each for each in chains if len({*each} ^ {*steps}) == 1)]

    def _list_distinct(self) -> list[ModelVariant]:
        """Each distinct variant, with its shortest chain."""
        distinct: list[ModelVariant] = []
        for variant in sorted(self.variants, key=lambda each: len(each.steps)):
            if not (variant.steps and any(_is_redundant(variant, each, self.is_mip) for each in distinct)):
                distinct.append(variant)
        return distinct

    def _select_variants(self) -> list[ModelVariant]:
        """The initial variants. Size predicts the effort of an LP, but not that of an integer model."""
        distinct = self._list_distinct()
        if self.is_mip:
            return [each for each in distinct if len(each.steps) < 2]
        # The estimate is too rough to prefer a rewrite that less than halves it.
        ranked = sorted(distinct, key=lambda each: each.effort * (2 if each.steps else 1))
        max_effort, baseline = MAX_EFFORT_RATIO * ranked[0].effort, (self.defaults[0].formulation, ())
        return [
            each
            for index, each in enumerate(ranked)
            if (each.formulation, each.steps) == baseline
            or (each.effort <= max_effort and (index < MAX_VARIANTS or each.steps in ((), ("dual",))))
        ]

    def apply_overrides(self, candidate: Candidate, overrides: Iterable[str]) -> Candidate:
        """Add `overrides`, except those that set an option of the base or that its method ignores."""
        space, base_method = self.get_options(candidate.base), METHOD_OVERRIDES.get(candidate.base.solver, "")
        fixed_keys = {key.lower() for key, _ in candidate.base.options} | _get_keys(base_method)
        chosen = set(candidate.overrides)
        for override in overrides:
            if not _get_keys(override) & fixed_keys:
                chosen = {each for each in chosen if not _get_keys(each) & _get_keys(override)} | {override}
        method = next((each for each in chosen if "solver" in _get_keys(each)), base_method)
        read = (
            each for each in space.option_overrides if method in space.required_methods.get(each, [method])
        )
        return replace(candidate, overrides=tuple(each for each in read if each in chosen))


def parse_solver_name(name: str) -> Recipe:
    """The recipe whose text is `name`. A solver object may have any name, which is then kept whole."""
    with suppress(InputError):
        if str(recipe := Recipe.parse(name)) == name:
            return recipe
    return Recipe((), name)


def _is_redundant(variant: ModelVariant, shorter: ModelVariant, is_mip: bool) -> bool:
    """Whether `variant` repeats `shorter`, reorders its steps, or barely reduces the effort of an LP."""
    if (variant.digest, variant.solving_step) == (shorter.digest, shorter.solving_step):
        return True
    if (variant.formulation, variant.final_steps) != (shorter.formulation, shorter.final_steps):
        return False
    if is_mip:
        return set(variant.steps) == set(shorter.steps)
    return variant.effort > MIN_REDUCTION_RATIO * shorter.effort


@cache
def _parse_options(override: str) -> dict[str, str]:
    return dict(Recipe.parse(f"highs:{override}").options)


def _get_keys(override: str) -> set[str]:
    """The options that `override` sets. A reduced presolve is an alternative to none."""
    return {re.sub("^presolve_.*", "presolve", key.lower()) for key in _parse_options(override)}
