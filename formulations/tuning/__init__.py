"""Finding a faster recipe for a model: the candidates, a race between them, and a check of the winner."""
