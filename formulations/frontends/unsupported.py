"""What to do with a model of a library that has no frontend. None of these libraries is imported."""

# By package and class, the library's name and the call that writes a model to a file.
FILE_WRITERS = {
    ("gurobipy", "Model"): ("gurobipy", '{}.write("model.mps")'),
    ("ortools", "Solver"): ("OR-Tools", '{}.WriteModelToMpsFile("model.mps", False, False)'),
    ("mip", "Model"): ("python-mip", '{}.write("model.lp")'),
    ("pyscipopt", "Model"): ("PySCIPOpt", '{}.writeProblem("model.mps")'),
    ("highspy", "Highs"): ("highspy", '{}.writeModel("model.mps")'),
    ("cplex", "Cplex"): ("CPLEX", '{}.write("model.mps")'),
}


def describe_conversion(model: object, name: str = "model") -> str | None:
    """How to turn `model`, held in the variable `name`, into a target. None if its type is unknown."""
    for base in type(model).__mro__:
        key = str(base.__module__).partition(".")[0], base.__name__
        if key == ("pypsa", "Network"):
            return f"A PyPSA network is not a model. Pass the result of `{name}.optimize.create_model()`."
        if key in FILE_WRITERS:
            library, call = FILE_WRITERS[key]
            return f"{library} models are read from a file. Call `{call.format(name)}`, and pass that file."
    return None
