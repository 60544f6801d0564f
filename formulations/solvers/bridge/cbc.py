"""Pyomo's CBC interface, with the solution at full precision.

CBC prints 8 significant digits, too few for a correct solution to pass verification on ordinary data. It can
also save its solution in binary: two ints (rows, columns), then as doubles the objective, the rows' values
and duals, and the columns' values and reduced costs.
"""

from pathlib import Path
from typing import Any

import numpy as np
from pyomo.solvers.plugins.solvers.CBCplugin import CBCSHELL

from formulations.solvers.bridge.processes import get_command_prefix


class ExactCbc(CBCSHELL):
    """Runs the `cbc` program, and gives Pyomo the binary solution in place of the rounded text."""

    def create_command_line(self, executable: str, problem_files: list[str]) -> Any:
        command = super().create_command_line(executable, problem_files)
        self._text_solution_path = Path(command.cmd[command.cmd.index("-solu") + 1])
        self._binary_solution_path = self._text_solution_path.with_suffix(".bin")
        command.cmd.remove("-stat=1")  # an extra presolve, only to print its statistics
        command.cmd += ["-saveSolution", str(self._binary_solution_path)]
        command.cmd[:0] = get_command_prefix()
        return command

    def process_soln_file(self, results: Any) -> None:
        if self._binary_solution_path.exists():
            content = self._binary_solution_path.read_bytes()
            self._binary_solution_path.unlink()
            rows, columns = np.frombuffer(content, np.intc, 2)
            by_row, by_column = np.split(np.frombuffer(content, float, offset=16), [2 * rows])
            pairs = np.hstack([by_row.reshape(2, rows), by_column.reshape(2, columns)]).T.tolist()
            status, *lines = self._text_solution_path.read_text().splitlines()
            names = (line.rsplit(maxsplit=2)[0] for line in lines)
            exact = (f"{name} {value!r} {dual!r}" for name, (value, dual) in zip(names, pairs, strict=True))
            self._text_solution_path.write_text("\n".join([status, *exact]) + "\n")
        super().process_soln_file(results)
