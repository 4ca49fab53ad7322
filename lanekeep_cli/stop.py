from lanekeep_cli import options as o


def stop(vehicle: o.Vehicle = None) -> None:
    """On a PiCar: zero the motors now, whatever program left them running."""
    from lanekeep.picar.boards import load_car_profile
    from lanekeep.picar.chips import CHIPS
    from lanekeep.picar.motors import zero_motors

    hardware = load_car_profile(vehicle).picar
    if hardware.board in CHIPS:
        zero_motors(hardware)
    print("The motors are at zero." if hardware.board in CHIPS else f"The board {hardware.board!r} has no motors here.")
