"""One module or package for each source of models, which compiles them to a LinearProgram."""
