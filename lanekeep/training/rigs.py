"""The rig of a model that learns from several sources. It knows no more than the least known of them."""

from collections.abc import Sequence

from lanekeep.data.dataset import Dataset
from lanekeep.data.known import doubt, no_surer_than
from lanekeep.driving.profile import Rig


def common_rig(datasets: Sequence[Dataset]) -> Rig:
    """Its numbers are those of the best known camera and the best known car. Different cameras are refused."""
    placed = min(datasets, key=lambda data: doubt(data.info.rig.camera_known))
    for data in datasets:
        placed.info.rig.check_same_camera(data.info.rig, str(placed.path), str(data.path))
    rigs = [data.info.rig for data in datasets]
    car = min(rigs, key=lambda rig: (doubt(rig.car_known), not rig.is_absolute)).car
    return no_surer_than(placed.info.rig.changed(car=car), rigs)
