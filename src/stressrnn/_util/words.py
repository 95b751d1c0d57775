"""Counts as they appear in messages."""


def counted(n: int, one: str, several: str | None = None) -> str:
    """Such as "1 job" and "1,200 jobs". Give `several` where an added "s" will not do."""
    return f"{n:,} {one if n == 1 else several or one + 's'}"
