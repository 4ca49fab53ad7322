"""The rig of a model that learns from several sources. It knows no more than the least known of them."""

from collections.abc import Sequence
from typing import get_args

from lanekeep.data.dataset import Dataset
from lanekeep.driving.profile import Known, Rig

_doubt = get_args(Known).index  # 0 is measured


def no_surer_than(rig: Rig, others: Sequence[Rig]) -> Rig:
    """The car and camera of `rig`, each marked as the least known among them all."""
    rigs = [rig, *others]
    car_known = max((each.car_known for each in rigs), key=_doubt)
    return rig.changed(
        car_known=car_known,
        camera_known=max((each.camera_known for each in rigs), key=_doubt),
        curvature_measured=all(each.is_absolute for each in rigs) and any(each.curvature_measured for each in rigs),
    )


def common_rig(datasets: Sequence[Dataset]) -> Rig:
    """Its numbers are those of the best known camera and the best known car. Different cameras are refused."""
    placed = min(datasets, key=lambda data: _doubt(data.info.rig.camera_known))
    for data in datasets:
        placed.info.rig.check_same_camera(data.info.rig, str(placed.path), str(data.path))
    rigs = [data.info.rig for data in datasets]
    car = min(rigs, key=lambda rig: (_doubt(rig.car_known), not rig.is_absolute)).car
    return no_surer_than(placed.info.rig.changed(car=car), rigs)
