"""The model file: safetensors, with the network's configuration in its metadata. Read here without Torch."""

from dataclasses import dataclass, field
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

FORMAT_VERSION = 1
METADATA_KEY = "policylang"


class ModelFileError(ValueError):
    """Says what is wrong with a model file, in words that follow its name."""


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    bins: int = Field(default=12, ge=1, le=256)
    width: int = Field(default=64, ge=1, le=4096)
    heads: int = Field(default=4, ge=1, le=64)
    blocks: int = Field(default=2, ge=0, le=64)
    inducing_points: int = Field(default=8, ge=1, le=1024)

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("the heads must divide the width")
        return self


class ModelConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: int = FORMAT_VERSION
    features: Annotated[tuple[str, ...], Field(min_length=1)]
    label: str
    architecture: Architecture = Architecture()


class _Version(BaseModel):
    format_version: int


class _Tensor(BaseModel):
    data_offsets: tuple[int, int]


class _Header(BaseModel):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, _Tensor]

    metadata: dict[str, str] = Field(default={}, alias="__metadata__")


@dataclass(frozen=True)
class ModelFile:
    config: ModelConfig
    content: bytes = field(repr=False)

    @classmethod
    def parse(cls, content: bytes) -> "ModelFile":
        # A safetensors file is the length of a JSON header in 8 bytes, the header, and the tensors.
        header_end = 8 + int.from_bytes(content[:8], "little")
        try:
            header = _Header.model_validate_json(content[8:header_end])
        except ValidationError:
            raise ModelFileError("is not a whole safetensors file") from None
        size = header_end + max((tensor.data_offsets[1] for tensor in header.__pydantic_extra__.values()), default=0)
        if size != len(content):
            raise ModelFileError(f"is damaged: it has {len(content)} bytes, and its header says {size}")
        if METADATA_KEY not in header.metadata:
            raise ModelFileError("was not written by `policyc train`")
        try:
            version = _Version.model_validate_json(header.metadata[METADATA_KEY]).format_version
            if version > FORMAT_VERSION:
                raise ModelFileError(f"has format {version}, and this policylang reads up to {FORMAT_VERSION}: upgrade")
            return cls(ModelConfig.model_validate_json(header.metadata[METADATA_KEY]), content)
        except ValidationError as error:
            first = error.errors()[0]
            raise ModelFileError(f"has damaged metadata ({'.'.join(map(str, first['loc']))}: {first['msg']})") from None
