"""Pyomo's GLPK interface, extended to the interior-point method, whose solutions Pyomo does not read."""

import re
from pathlib import Path
from typing import Any

from pyomo.solvers.plugins.solvers.GLPK import GLPKSHELL

from formulations.solvers.bridge.processes import get_command_prefix

# GLPK's status of an interior point, as the primal and dual status of a basis. Any other is undefined.
BASIC_STATUS_CODES = {"o": "f f", "n": "n u"}


class InteriorGlpk(GLPKSHELL):
    """Runs `glpsol`, and rewrites an interior-point solution file in the form of a basic one."""

    def create_command_line(self, executable: str, problem_files: list[str]) -> Any:
        command = super().create_command_line(executable, problem_files)
        self._solution_path = Path(command.cmd[command.cmd.index("--write") + 1])
        command.cmd[:0] = get_command_prefix()
        return command

    def process_soln_file(self, results: Any) -> None:
        if "interior" in self.options:
            text = re.sub(
                r"(?m)^s ipt (\d+ \d+) (\w)",
                lambda line: f"s bas {line[1]} {BASIC_STATUS_CODES.get(line[2], 'u u')}",
                self._solution_path.read_text(),
            )
            self._solution_path.write_text(re.sub(r"(?m)^([ij] \d+)", r"\1 b", text))
        super().process_soln_file(results)
