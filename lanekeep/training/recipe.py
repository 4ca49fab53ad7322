"""How a model is trained. It imports no torch, so that a wrong recipe is refused at once."""

from pathlib import Path

from pydantic import Field, PositiveInt, model_validator

from lanekeep.driving.preprocess import Preprocessing
from lanekeep.driving.profile import Rig
from lanekeep.errors import LanekeepError
from lanekeep.files import shipped
from lanekeep.settings import Settings


class NetworkSettings(Settings):
    # PilotNet's first two are 24 and 36, which CPUs pad to 32 and 48, and so take twice the time.
    channels: tuple[PositiveInt, ...] = Field((16, 32, 48, 64, 64), min_length=5, max_length=5)
    dense: tuple[PositiveInt, ...] = Field((192, 96), min_length=1, max_length=8)


class Augmentation(Settings):
    mirror: float = Field(0.5, ge=0, le=1, description="Share of frames that is mirrored, into the mirrored head")
    brightness: float = Field(0.3, ge=0, lt=1, description="Largest change of gain, as a share")
    colour: float = Field(0.1, ge=0, lt=1, description="Largest change of one channel's gain")
    narrow_view: float = Field(0.15, ge=0, le=1, description="Share that shows only what a narrower camera would see")
    narrowest: float = Field(0.75, gt=0.2, le=1, description="The narrowest of those lenses, as a share of the angle")
    least_coverage: float = Field(0.33, gt=0, le=0.9, description="The least share of the view that such a camera sees")


class Recipe(Settings):
    format: int = Field(1, ge=1, le=1)
    preprocessing: Preprocessing = Preprocessing()
    network: NetworkSettings = NetworkSettings()
    augmentation: Augmentation = Augmentation()
    epochs: int = Field(30, ge=1)
    batch: int = Field(64, ge=1, le=4096)
    learning_rate: float = Field(0.0015, gt=0, description="The peak, which a cosine then takes to zero")
    weight_decay: float = Field(0.05, ge=0)
    huber_lock: float = Field(0.01, gt=0, description="Errors beyond this share of full lock count linearly")
    speed_weight: float = Field(0.1, ge=0, description="Weight of the speed loss beside the steering loss")
    validation_share: float = Field(0.1, ge=0, le=0.5)
    stretch_s: float = Field(10.0, gt=0, description="Frames are held out in stretches of this length")

    @model_validator(mode="after")
    def _fits_the_network(self) -> "Recipe":
        if min(self.preprocessing.width, self.preprocessing.height) < 61:
            raise ValueError("PilotNet's convolutions need an input of at least 61 pixels each way")
        return self


def recipe_for(rig: Rig) -> str:
    return "mask" if rig.camera.sensor == "segmentation" else "picar" if rig.car.is_small else "default"


def load_recipe(name: str) -> Recipe:
    """A YAML file, or the name of a shipped recipe. Either gives only what differs from the default."""
    folder, path = shipped("config/recipes"), Path(name)
    if not path.suffix and not path.is_file():
        path = folder / f"{name.strip().lower()}.yaml"
        if not path.is_file():
            known = ", ".join(sorted(file.stem for file in folder.glob("*.yaml")))
            raise LanekeepError(f"recipe {name!r} is neither a YAML file nor one of {known}")
    return Recipe.load(path, "recipe")
