"""How well a rig is known, where frames come from several sources."""

from collections.abc import Sequence
from typing import get_args

from lanekeep.driving.profile import Known, Rig

doubt = get_args(Known).index  # 0 is measured


def no_surer_than(rig: Rig, others: Sequence[Rig]) -> Rig:
    """The car and camera of `rig`, each marked as the least known among them all."""
    rigs = [rig, *others]
    car_known = max((each.car_known for each in rigs), key=doubt)
    return rig.changed(
        car_known=car_known,
        camera_known=max((each.camera_known for each in rigs), key=doubt),
        curvature_measured=all(each.is_absolute for each in rigs) and any(each.curvature_measured for each in rigs),
    )
