"""The version of the way in which renditions are made."""

# Raise this when a change alters renditions, so that cached ones are made again.
RECIPE_VERSION: int = 2
