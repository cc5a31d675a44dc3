"""How the models that come with ipd are made. It is not part of the package."""
