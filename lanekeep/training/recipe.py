"""How a model is trained. It imports no torch, so that a wrong recipe is refused at once."""

from typing import Any, Literal

from pydantic import Field, PositiveInt, model_validator

from lanekeep.driving.geometry import Camera
from lanekeep.driving.model import MAX_HISTORY
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.preprocess import Preprocessing
from lanekeep.driving.profile import Rig
from lanekeep.errors import LanekeepError
from lanekeep.settings import Settings

Activation = Literal["relu", "elu", "selu"]
# What a model's network is where its metadata does not say.
UNSTATED = {"kernels": (5, 5, 5, 3, 3), "strides": (2, 2, 2, 1, 1), "lost": False}


def _share(default: float, description: str) -> Any:
    return Field(default, ge=0, le=1, description=description)


def _five(default: tuple[int, ...], description: str) -> Any:
    return Field(default, min_length=5, max_length=5, description=description)


class NetworkSettings(Settings):
    # PilotNet starts with 5x5 on three channels, which CPUs are slow at. Patches of 4x4 lose no pixel.
    channels: tuple[PositiveInt, ...] = _five((32, 48, 64, 64, 64), "Of the five convolutions")
    kernels: tuple[PositiveInt, ...] = _five((4, 3, 3, 3, 3), "Their sizes; they are not padded")
    strides: tuple[PositiveInt, ...] = _five((4, 2, 1, 1, 1), "Their steps")
    dense: tuple[PositiveInt, ...] = Field(
        (256, 128), min_length=1, max_length=8, description="Units of each hidden layer"
    )
    activation: Activation = Field("relu", description="Of the convolutions. ONNX Runtime fuses only relu into them")
    dense_activation: Activation = Field("relu", description="Of the hidden layers")
    dropout: float = Field(0.0, ge=0, lt=1, description="Spatial after the third convolution, and before three layers")
    heads: bool = Field(True, description="False has one steering output, for every hint and side, and no speed")
    lost: bool = Field(
        True, description="It also learns to say when it sees no lane. A mask model needs no such output"
    )
    history: int = Field(1, ge=1, le=MAX_HISTORY, description="Frames that it looks at")
    history_gap_s: float = Field(0.1, gt=0, le=1, description="Between those frames")

    def features(self, steps: Preprocessing) -> tuple[int, int]:
        """Rows and columns that the convolutions leave."""
        height, width = steps.height, steps.width
        for kernel, stride in zip(self.kernels, self.strides, strict=True):
            height, width = (height - kernel) // stride + 1, (width - kernel) // stride + 1
        return height, width


class Composition(Settings):
    """Shares that add up to 1, of classes that do not overlap."""

    straight: float = _share(0, "Ordinary driving within turn_lock")
    left: float = _share(0, "Ordinary driving beyond it, to the left")
    right: float = _share(0, "... to the right")
    turns: float = _share(0, "... to either side")
    nominal: float = _share(0, "All ordinary driving")
    recovery: float = _share(0, "Disturbances, takeovers, their aftermath, and views from off centre")

    @property
    def shares(self) -> dict[str, float]:
        return {name: share for name, share in self if share}

    @model_validator(mode="after")
    def _is_whole(self) -> "Composition":
        sided = self.left or self.right
        if (self.turns and sided) or (self.nominal and (sided or self.turns or self.straight)):
            raise ValueError(f"{', '.join(self.shares)} overlap")
        if self.shares and abs(sum(self.shares.values()) - 1) > 1e-3:
            raise ValueError(f"the shares add up to {sum(self.shares.values()):g}, and not to 1")
        return self


class Sampling(Settings):
    """In this order. None of it repeats a frame."""

    spacing_s: float = Field(0.0, ge=0, description="Keep frames at least this far apart")
    peak: float = Field(0.0, ge=0, description="No steering value keeps more than this many times the mean; 0 is off")
    balance: bool = Field(False, description="Keep as many left turns as right turns")
    turn_lock: float = _share(
        0.05, "Steering beyond this share of full lock is a turn, for the balance and composition"
    )
    composition: Composition = Composition()
    frames: int = Field(0, ge=0, description="The size of the selection; 0 is the most that the data can fill")
    hard_share: float = _share(0.0, "How far each pass picks frames by their latest error, rather than evenly")


class Augmentation(Settings):
    mirror: float = _share(0.5, "Share of frames that is mirrored")
    mirror_into: Literal["mirrored", "same"] = Field("mirrored", description="Which traffic side's head that trains")
    viewpoint: float = _share(0.5, "Share that is seen from a moved pose, or shifted where the camera is unknown")
    viewpoint_tracks: float = Field(0.4, ge=0, le=2, description="Deviation of that move sideways, in the car's tracks")
    viewpoint_deg: float = Field(8.0, ge=0, le=20, description="Deviation of its turn")
    shift: float = _share(0.0, "Share of the other frames that is shifted sideways")
    shift_px: float = Field(30.0, ge=0, le=160, description="Largest shift, in pixels of a frame that is 320 wide")
    shift_gain: float = Field(0.009, ge=0, le=0.1, description="Share of full lock that each of those pixels adds")
    brightness: float = Field(0.3, ge=0, lt=1, description="Largest change of gain, as a share")
    colour: float = Field(0.1, ge=0, lt=1, description="Largest change of one channel's gain")
    saturation: float = _share(0.5, "Largest change of the colours' strength")
    contrast: float = Field(0.3, ge=0, lt=1, description="Largest change of the spread around mid-grey")
    noise: float = _share(0.25, "Share with sensor noise")
    shadow: float = _share(0.0, "Share with a shadow across it")
    blur: float = _share(0.0, "Share that is blurred")
    masking: float = _share(0.0, "Share with a rectangle blanked out")
    label_noise: float = _share(0.0, "Deviation of Gaussian noise on the label, of full lock")
    tangent: float = Field(0.0, ge=0, le=3, description="The label becomes this times its tangent; 0 is off")
    narrow_view: float = Field(0.15, ge=0, le=1, description="Share that shows only what a narrower camera would see")
    narrowest: float = Field(0.68, gt=0.2, le=1, description="The narrowest of those lenses, as a share of the angle")
    widest: float = Field(1.0, gt=0.2, le=1, description="... and the widest")
    least_coverage: float = Field(0.22, gt=0, le=0.9, description="The least share of the view that such a camera sees")


class Recipe(Settings):
    format: int = Field(1, ge=1, le=1)
    preprocessing: Preprocessing = Preprocessing()
    network: NetworkSettings = NetworkSettings()
    augmentation: Augmentation = Augmentation()
    sampling: Sampling = Sampling()
    epochs: int = Field(30, ge=1, description="Passes over the frames")
    steps: int = Field(0, ge=0, description="If not 0, this many batches instead, however much data there is")
    patience: int = Field(0, ge=0, description="Stop after this many epochs without gain, and keep the best; 0 is off")
    batch: int = Field(64, ge=1, le=4096, description="Frames in a step, over all processes")
    schedule: Literal["cosine", "constant"] = Field("cosine", description="Of the learning rate")
    loss: Literal["huber", "mse"] = Field("huber", description="Of the steering and the speed")
    turn_weight: float = Field(4.0, ge=0, description="A frame's loss is weighted by 1 + this x its share of full lock")
    optimiser: Literal["muon", "adamw"] = Field("muon", description="muon needs far fewer steps for the same error")
    learning_rate: float = Field(0.003, gt=0, description="At its peak")
    weight_decay: float = Field(0.05, ge=0, description="Decoupled, as in AdamW")
    int8: bool = Field(True, description="Export in 8 bits, where the activations are relu and that changes little")
    huber_lock: float = Field(0.01, gt=0, description="Errors beyond this share of full lock count linearly")
    speed_weight: float = Field(0.1, ge=0, description="Weight of the speed loss beside the steering loss")
    validation_share: float = Field(0.1, ge=0, le=0.5, description="Of the frames, held out")
    final_share: float = _share(0.0, "This last share of the steps learns from those too, so no error is stored")
    stretch_s: float = Field(10.0, gt=0, description="Frames are held out in stretches of this length")

    @model_validator(mode="after")
    def _fits_the_network(self) -> "Recipe":
        if min(self.network.features(steps := self.preprocessing)) < 1:
            raise ValueError(f"an input of {steps.width}x{steps.height} pixels is too small for these convolutions")
        return self

    @property
    def learns_lost(self) -> bool:
        return self.network.lost and self.network.heads and self.preprocessing.sensor == "rgb"


def recipe_for(rig: Rig) -> str:
    if rig.camera.sensor == "segmentation":
        return "mask"
    own_camera = rig.camera_known == "measured" and rig.camera.same_view(Camera())
    return "picar" if rig.car.is_small else "road" if own_camera else "default"


def load_recipe(name: str) -> Recipe:
    """A YAML file, or the name of a shipped recipe. Either gives only what differs from the default."""
    return Recipe.named(name, "recipe")


def choose_recipe(name: str | None, rig: Rig, start_from: str | None) -> Recipe:
    """What a recipe does not say of the network and its input is as in the model that it goes on from."""
    recipe = load_recipe(name or recipe_for(rig))
    if not start_from:
        return recipe
    earlier = Pilot.load(start_from).info
    if not earlier.recipe:
        raise LanekeepError(f"model {start_from} was adopted, so it has no lanekeep network to go on from")
    kept = Recipe(preprocessing=earlier.preprocessing, network=UNSTATED | earlier.recipe.get("network", {}))
    return recipe.over(kept) if name else kept.over(recipe)
