#!/bin/bash
# The car's half of `lanekeep deploy`: `install.sh install [service] [ROS_SETUP]`, or `install.sh roll-back`.
# A version is built and checked in a folder of its own. Only then does the link ~/lanekeep/current move to it.
set -euo pipefail
release=$(cd -P "$(dirname "$0")/../../.." && pwd)
root=${release%/releases/*}
unit=$HOME/.config/systemd/user/lanekeep.service

is() { [ "$(readlink "$root/$1" || true)" = "$2" ]; }
point() { ln -sfn "$2" "$root/.link" && mv -T "$root/.link" "$root/$1"; }
remove_unless_in_use() { is current "$1" || is previous "$1" || rm -rf "$1"; }

restart_service() {
  if [ -e "$unit" ] && systemctl --user --quiet is-enabled lanekeep; then
    systemctl --user restart lanekeep && sleep "${LANEKEEP_SETTLE_S:-15}" && systemctl --user --quiet is-active lanekeep
  fi
}

build() {
  local ros_setup=${1:-$(find /opt/ros -maxdepth 2 -name setup.bash 2>/dev/null | sort | tail -n 1)}
  [ -f "$ros_setup" ] || { echo "the car has no ROS 2 in /opt/ros; install it, or give --ros-setup" >&2; return 1; }
  printf '. %q\n. %q\nexport AMENT_PREFIX_PATH=%q:$AMENT_PREFIX_PATH LANEKEEP_CALIBRATION=%q\n' \
    "$(realpath "$ros_setup")" "$release/venv/bin/activate" "$release/venv" "$release/picar.yaml" >"$release/setup.bash"
  printf '#!/bin/bash\n. %q\nexec %q "$@"\n' "$release/setup.bash" "$release/venv/bin/lanekeep" >"$release/lanekeep"
  chmod +x "$release/lanekeep"
  for earlier in "$root/current/picar.yaml" "${XDG_CONFIG_HOME:-$HOME/.config}/lanekeep/picar.yaml"; do
    [ -e "$release/picar.yaml" ] || [ ! -e "$earlier" ] || cp "$earlier" "$release/picar.yaml"
  done

  python3 -m venv --system-site-packages "$release/venv"
  set +u && . "$release/setup.bash" && set -u
  # ROS's own packages work only under the major version of NumPy that they were built with.
  local pins=$release/src/requirements/numpy$(python3 -c 'import numpy; print(numpy.__version__[0])').lock
  local opencv=$(python3 -c 'import cv2' 2>/dev/null || echo opencv-python-headless)
  local pip=(python3 -m pip install --quiet --disable-pip-version-check)
  "${pip[@]}" --constraint "$pins" --requirement "$release/src/requirements/car.txt" $opencv
  "${pip[@]}" --no-deps --ignore-installed "$release/src"
  mkdir -p "$release/venv/lib/lanekeep"  # where `ros2 launch` looks for executables
  ln -s "$release"/venv/bin/lanekeep_host "$release"/venv/bin/*_node "$release/venv/lib/lanekeep"
  [ ! -e "$release/sent.yaml" ] || python3 -P -m lanekeep.picar.saved "$release/sent.yaml"
  "$release/lanekeep" doctor picar --no-hardware
}

[ "$1" = roll-back ] || trap 'remove_unless_in_use "$release"' EXIT
exec 9>"$root/.lock"
flock -n 9 || { echo "another deploy is under way" >&2; exit 1; }
old=$(readlink "$root/current" || true)
if [ "$1" = roll-back ]; then
  release=$(readlink "$root/previous")
else
  echo "Building on the car. The first time takes some minutes."
  build "${3:-}"
  if [ "${2:-}" = service ]; then
    install -D -m 644 "$release/src/config/deploy/lanekeep.service" "$unit"
    systemctl --user daemon-reload
    systemctl --user --quiet enable lanekeep
    loginctl enable-linger || echo "To start the service at boot, run on the car: sudo loginctl enable-linger $USER"
  fi
fi

point current "$release"
if ! restart_service; then
  echo "the service does not stay up; on the car, 'journalctl --user -u lanekeep' says why" >&2
  if [ -n "$old" ]; then
    point current "$old"
    systemctl --user restart lanekeep
  fi
  exit 1
fi
[ -z "$old" ] || point previous "$old"
for folder in "$root"/releases/*; do remove_unless_in_use "$folder"; done
mkdir -p "$HOME/.local/bin"
[ -L "$HOME/.local/bin/lanekeep" ] || [ -e "$HOME/.local/bin/lanekeep" ] || ln -s "$root/current/lanekeep" "$HOME/.local/bin"
echo "The car now has ${release##*/}${old:+, and keeps ${old##*/} for --roll-back}."
[ "$1" = roll-back ] || [ -e "$unit" ] || "$release/lanekeep" doctor picar || true
