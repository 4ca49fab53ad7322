"""What a node that was started alone takes its vehicle for. In a graph, every parameter is given."""

from typing import Any, ClassVar

from lanekeep.data import topics
from lanekeep.driving.geometry import Car
from lanekeep.driving.hardware import Board
from lanekeep.driving.profile import Profile, load_profile
from lanekeep.settings import Settings
from lanekeep_nodes.base import LanekeepNode
from lanekeep_nodes.messages import rig_from


def this_car(given: Profile | None = None, board: Board = "none") -> Profile:
    """The model car that this machine is on, with its calibration. By default, its board is left alone."""
    from lanekeep.picar.boards import car_profile

    return car_profile(given or Profile(), board)


class CarFittedNode[P: Settings](LanekeepNode[P]):
    """Its parameters are a section of the profile and `car`, and those not given follow the vehicle's rig.

    Until a rig comes, the vehicle is taken for a real model car, whose limits do no harm to any other.
    """

    SECTION: ClassVar[str]

    def __init__(self, name: str, kind: type[P]) -> None:
        super().__init__(name, kind)
        if not self._given.is_whole:
            self.subscribe(topics.RIG, self._on_rig)

    def completed(self, given: P) -> P:
        self._given = given
        return given if given.is_whole else self._fitted(None)

    def refit(self) -> None:
        """`settings` have changed."""
        raise NotImplementedError

    def _fitted(self, announced: Car | None) -> P:
        given: Car = dict(self._given)["car"]
        sized = given if "wheelbase_m" in given.model_fields_set else announced
        profile = this_car() if sized is None or sized.is_small else load_profile("sim")
        return self._given.over(
            self._given.parse(dict(getattr(profile, self.SECTION), car=announced or profile.car), "")
        )

    def _on_rig(self, message: Any) -> None:
        if (settings := self._fitted(rig_from(message).car)) != self.settings:
            self.settings = settings
            self.refit()
