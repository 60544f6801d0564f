"""findings.jsonl: the results of the untimed analysis that follows a job's trials."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import msgspec

from formulations.core.solution import Status
from formulations.errors import InputError, wrap_read_errors
from formulations.results.trial import JobKey

FINDINGS_FILE = "findings.jsonl"


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """Stored as a JSON object, which has no infinity: a number that is not known is None."""


class FormulationFinding(Record, frozen=True, tag_field="kind", tag=str.lower):
    """One line of the file: something about one formulation on one instance and seed."""

    job: JobKey
    formulation: str


class OptimumFinding(FormulationFinding, frozen=True, tag="answer"):
    """What untimed solves showed of a formulation's optimum. The fields mean what they do in a Trial."""

    sense: str
    status: Status
    objective: float | None = None
    bound: float | None = None
    margin: float | None = None


class Violation(Record, frozen=True):
    """A constraint or a bound, and the amount by which a point violates it."""

    name: str
    amount: float


class ObjectiveTerm(Record, frozen=True):
    """What a variable, or a family of them, adds to the objectives of two formulations."""

    name: str
    own: float
    other: float


class Mismatch(FormulationFinding, frozen=True):
    """The outcome of fixing the shared variables of `other` at this formulation's best solution."""

    other: str
    objective: float
    outcome: Literal["forbidden", "priced", "accepted", "unrelated", "opposed"]
    """Infeasible there; feasible at another objective, or at the same; no shared variable; another sense."""
    breaches: tuple[Violation, ...] = ()
    terms: tuple[ObjectiveTerm, ...] = ()
    count: int = 0
    """The total number of violations or terms. Only the largest are kept."""
    other_objective: float | None = None
    missing: tuple[str, ...] = ()
    """Variables that the solution uses, and that the other's family of that name lacks."""

    @property
    def differs(self) -> bool:
        """Whether this shows a difference between the two models."""
        return self.outcome in ("forbidden", "priced")


class Member(Record, frozen=True):
    """A constraint or a bound of a conflict, written out as  lower <= the sum of its terms <= upper."""

    name: str
    lower: float | None
    upper: float | None
    terms: tuple[tuple[float, str], ...]
    """The first coefficients, each with its variable."""
    term_count: int


GroupKind = Literal["constraint", "lower", "upper", "rising", "falling"]


class MemberGroup(Record, frozen=True):
    """Constraints, bounds or entries of a ray that share a family, and the range of their numbers."""

    kind: GroupKind
    pattern: str
    """The family with the ranges of its indices, such as `balance[0..8759]`."""
    count: int
    smallest: float
    largest: float


class Shortfall(Record, frozen=True):
    """The value that one member of a conflict requires, and the limit that the others impose on it."""

    name: str
    required: float
    limit: float


class Change(Record, frozen=True):
    """A new value for the right-hand side of a constraint, or for a bound."""

    name: str
    """As in a conflict: `capacity[Lyon]` or `make[Nice] <= 5`."""
    kind: GroupKind
    subject: str
    """The name of the constraint, or of the bound's variable."""
    old: float
    new: float


class Conflict(FormulationFinding, frozen=True):
    """Why a model is infeasible: constraints and bounds that cannot all hold."""

    constraints: tuple[str, ...] = ()
    bounds: tuple[str, ...] = ()
    breaches: tuple[Violation, ...] = ()
    """Only in older directories, which stored the least violation of an integer model, and 12 names."""
    count: int = 0
    """The total number of constraints and bounds, or of `breaches`."""
    right_hand_sides: tuple[float, ...] = ()
    irreducible: bool = False
    """Whether it was shown that the rest can hold without any one member."""
    timed_out: bool = False
    """Whether a time limit stopped the reduction."""
    discrete: bool = False
    """Whether the members restrict integer variables or an SOS, whose domains are taken as given."""
    shortfall: Shortfall | None = None
    members: tuple[Member, ...] = ()
    """The members that are written out. `groups` holds all others."""
    groups: tuple[MemberGroup, ...] = ()
    repair: tuple[Change, ...] = ()
    """Changes that make the whole model feasible. Only the first conflict of a model has them."""


class UnboundedRay(FormulationFinding, frozen=True, tag="runaway"):
    """Why a model is unbounded: the variables of a ray along which the objective improves."""

    rising: tuple[str, ...]
    falling: tuple[str, ...]
    count: int
    steps: tuple[float, ...] = ()
    """The change of each variable of `rising` and `falling` in one step. The largest magnitude is 1."""
    objective_step: float | None = None
    groups: tuple[MemberGroup, ...] = ()


class ConstraintFamily(Record, frozen=True):
    """The constraints that share a name and differ in their index."""

    name: str
    rows: int
    nonzeros: int
    smallest: float | None
    largest: float | None
    inequalities: int
    binding: int | None = None
    """How many of the inequalities hold with equality in the best solution, if there is one."""


class BigM(Record, frozen=True):
    """A binary's coefficient that is far larger than it needs to be, in one row of a family."""

    row: str
    binary: str
    size: float
    need: float
    proved: bool
    """Whether the model's own bounds prove `need` enough. If not, it is what the best solution needs."""
    rows: int
    """How many rows of the family have such a coefficient."""


class ModelBreakdown(FormulationFinding, frozen=True, tag="breakdown"):
    """A model by constraint family."""

    families: tuple[ConstraintFamily, ...]
    big_ms: tuple[BigM, ...] = ()


class SearchHistory(FormulationFinding, frozen=True, tag="search"):
    """The seconds, incumbent and bound of an integer model's search, in the trial of median length."""

    solver: str
    moments: tuple[tuple[float, float | None, float | None], ...]


class CompletionMarker(Record, frozen=True, tag_field="kind", tag="done"):
    """The last line of a job's findings, so that a resumed run does not repeat the analysis."""

    job: JobKey
    trials: int


Finding = (
    OptimumFinding | Mismatch | Conflict | UnboundedRay | ModelBreakdown | SearchHistory | CompletionMarker
)


def read_findings(directory: Path) -> tuple[list[Finding], int]:
    """Return the findings and their length in bytes, which excludes a truncated last line."""
    path = directory / FINDINGS_FILE
    with wrap_read_errors(path):
        content = path.read_bytes() if path.exists() else b""
    decoder = msgspec.json.Decoder(Finding)
    findings: list[Finding] = []
    length, lines = 0, content.splitlines(keepends=True)
    for number, line in enumerate(lines, 1):
        try:
            findings += decoder.decode_lines(line.decode("utf-8-sig"))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            if number == len(lines) and not line.endswith((b"\n", b"\r")):
                break
            raise InputError(
                f"{path}, line {number}, is malformed ({error}). "
                "If an editor saved the file, restore the original."
            ) from error
        length += len(line)
    return findings, length


def encode_findings(findings: Iterable[Finding]) -> bytes:
    plain = msgspec.to_builtins(list(findings), enc_hook=float)  # a solver may give NumPy's numbers
    return msgspec.json.Encoder().encode_lines(_escape_surrogates(plain))


def _escape_surrogates(content: Any) -> Any:
    """Escape surrogates as trials.csv does: a name derived from a file name may not be valid Unicode."""
    if isinstance(content, dict):
        return {key: _escape_surrogates(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_escape_surrogates(each) for each in content]
    return content.encode(errors="backslashreplace").decode() if isinstance(content, str) else content
