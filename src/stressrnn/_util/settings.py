"""The base of every table of settings, whether it comes from Python or from a study file."""

import dataclasses
from collections.abc import Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from stressrnn._util.errors import InputError, choose


@dataclasses.dataclass(frozen=True)
class FirstDefault:
    """Marks a setting whose default has changed, with the default that it first had."""

    value: Any


class Settings(BaseModel):
    """Immutable, checked settings. Keys may have any letter case; unknown ones are refused."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
        validate_default=True,
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(_explain(error)) from None

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        read = keyed(values, cls.model_fields)
        for key, value in read.items():
            items = value if isinstance(value, list | tuple) else [value]
            numeric = cls.model_fields[key].annotation is not bool
            if numeric and any(isinstance(item, bool) for item in items):
                raise InputError(f"{key}: true or false is not a value of this setting.")
        return read

    def replace(self, **changes: Any) -> Self:
        """Copy these settings with some changed.

        Args:
            **changes: New values, by the setting's name.

        Returns:
            The copy, checked as new settings are.

        Example:
            >>> task.replace(delay_ms=1500).delay_ms
            (1500.0, 1500.0)
        """
        fields = type(self).model_fields
        return type(self)(**{key: getattr(self, key) for key in fields} | keyed(changes, fields))

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults, as JSON values."""
        dumped, fields = (
            self.model_dump(mode="json", exclude_defaults=True),
            type(self).model_fields,
        )
        # pydantic keeps a default where the setting has a serializer of its own.
        return {key: v for key, v in dumped.items() if getattr(self, key) != fields[key].default}

    def identity(self) -> dict[str, Any]:
        """The settings that differ from their first defaults. Stored work is named by these.

        So a new setting leaves old work valid, and a new default never gives an old name a new
        meaning.
        """
        settings = self.changed()
        for key, field in type(self).model_fields.items():
            for mark in field.metadata:
                if isinstance(mark, FirstDefault):
                    settings[key] = getattr(self, key)
                    if settings[key] == mark.value:
                        del settings[key]
        return settings


def keyed(values: Mapping[Any, Any], valid: Iterable[str]) -> dict[str, Any]:
    """`values` under the valid keys that its own keys spell."""
    read: dict[str, Any] = {}
    for typed, value in values.items():
        key = choose(typed, valid, "key")
        if key in read:
            raise InputError(f"{key} is given twice, in different letter cases.")
        read[key] = value
    return read


def split_kind(table: Mapping[str, Any]) -> tuple[str | type | None, dict[str, Any]]:
    """A table's `kind`, if it has one, and its other settings. From Python it may be a class."""
    settings = {key: value for key, value in table.items() if key.strip().lower() != "kind"}
    kind = keyed({key: table[key] for key in table.keys() - settings.keys()}, ["kind"]).get("kind")
    return kind if isinstance(kind, type | None) else str(kind).strip(), settings


def as_table(value: Any) -> Any:
    """A task or an experiment, or its class, as the table that a study file would have for it."""
    if isinstance(value, type):
        return {"kind": value}
    if isinstance(value, Settings):
        return {"kind": type(value)} | {key: getattr(value, key) for key in value.model_fields_set}
    return value


def _explain(error: ValidationError) -> str:
    # The first problem alone: later ones are mostly its echoes.
    problem = error.errors()[0]
    place = " ".join(
        str(part + 1) if isinstance(part, int) else part
        for part in problem["loc"]
        if str(part).replace("_", "").isalnum()  # not the names of a union's branches
    )
    if problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        cause = "this setting is required."
    elif problem["type"] in ("model_type", "dict_type"):
        cause = f"should be a table of settings, not {problem['input']!r:.60}."
    else:
        cause = f"{problem['msg'].removeprefix('Input ')}, not {problem['input']!r:.60}."
    return f"{place}: {cause}" if place else cause


def as_list(value: Any) -> Any:
    """The items of any sequence or array. Anything else, text included, is one item."""
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers, and pandas' columns
        value = value.tolist()
    if isinstance(value, Iterator | KeysView | ValuesView):
        return list(value)
    return value if isinstance(value, list | tuple | range) else [value]


def _as_range(value: Any) -> Any:
    ends = as_list(value)
    if len(ends) not in (1, 2):
        raise InputError(f"should be a number or a range [low, high], not {value!r:.60}.")
    return (ends[0], ends[-1])


def _number_or_range(value: Any) -> Any:
    low, high = _as_range(value)
    if isinstance(low, int | float) and isinstance(high, int | float):
        _ordered((low, high))
        if low <= 0:
            raise InputError(f"should be greater than 0, not {low!r}.")
    return low if low == high else (low, high)


def _ordered(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise InputError(f"a range runs from low to high, and {list(ends)} does not.")
    return ends


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise InputError("needs at least one value.")
    if len(set(values)) < len(values):
        raise InputError(f"lists a value twice: {list(values)}.")
    return values


def one_of(choices: Iterable[str], what: str) -> BeforeValidator:
    return BeforeValidator(lambda name: choose(name, choices, what))


T = TypeVar("T")
Table = Annotated[dict[str, Any], BeforeValidator(as_table)]
Many = Annotated[tuple[T, ...], BeforeValidator(as_list), AfterValidator(_distinct)]
Range = Annotated[tuple[T, T], BeforeValidator(_as_range), AfterValidator(_ordered)]
Positive = Annotated[float, Field(gt=0)]
Duration = Annotated[Positive | tuple[Positive, Positive], BeforeValidator(_number_or_range)]
"""In ms. A number stays a number."""
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, AfterValidator(str.lower)]
Text = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$")]
