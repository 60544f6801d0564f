"""`--data`: a user's table instead of the regression problems' synthetic instances."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from formulations.errors import InputError
from formulations.study.instances import DataOverride, Instance


@dataclass(frozen=True)
class TableSettings:
    """Which table to read, and which of its columns."""

    data: Any = None
    target: str | None = None
    features: Sequence[str] | None = None
    drop_missing: bool = False
    intercept: bool = True

    def read_data(self) -> DataOverride:
        import numpy as np
        from scipy import sparse

        from formulations.datasets.dataset import Dataset
        from formulations.datasets.synthetic import synthetic
        from formulations.datasets.table import read_table
        from formulations.study.fingerprints import compute_digest

        label, data, notes = "data", self.data, []
        if data is None:
            raise InputError("--target, --features, --drop-missing and --no-intercept need --data FILE.")
        if not isinstance(data, Dataset | Path):
            raise InputError(f"data must be a file's path or a Dataset, not {type(data).__name__}.")
        if isinstance(data, Path):
            if self.target is None:
                raise InputError("--data needs --target COLUMN, the column to predict.")
            label, table = data.name, read_table(data, self.target, self.features, self.drop_missing)
            table = table if self.intercept else table.add_reference_column()
            notes += [
                f'"{name}" is a factor, whose reference level is "{level}".'
                for name, level in table.references.items()
            ]
            if table.dropped:
                rows = "1 row" if table.dropped == 1 else f"{table.dropped:,} rows"
                notes.append(f"Dropped {rows} of {label} with an empty or non-numeric cell.")
            X = np.column_stack([np.ones(len(table.y)), table.X]) if self.intercept else table.X
            data = Dataset(X, table.y)
        X, size = sparse.csr_array(data.X), {"m": data.m, "n": data.n}
        fingerprint = {f"the data in {label}": compute_digest(X.data, X.indices, X.indptr, data.y.copy())}
        keywords = size | {"density": max(X.nnz, 1) / (data.m * data.n)}
        return DataOverride(Instance(label, size, fingerprint, data=data), synthetic, keywords, notes)
