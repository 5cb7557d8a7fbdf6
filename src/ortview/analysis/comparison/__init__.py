"""Two scopes in; matched nodes, changes that add up, and a verdict out."""
