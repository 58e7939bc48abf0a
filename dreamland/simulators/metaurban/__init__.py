"""MetaUrban's sidewalks."""
