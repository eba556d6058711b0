#!/usr/bin/env bash
# Builds tf2_msgs into a venv of ROS wheels. A robot's ROS already has it.
set -euo pipefail
venv=$(realpath "$1")
python=$venv/bin/python
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
export PATH=$venv/bin:$PATH AMENT_PREFIX_PATH=$venv

# The wheels' CMake files name include folders of the machine that built them.
grep -rl --include='*.cmake' /opt/python/ "$venv/share" |
  xargs -r sed -i 's|"/opt/python/[^"]*"|""|' || true

{
  cmake -S "$(dirname "$0")/tf2_msgs" -B "$build" -DCMAKE_PREFIX_PATH="$venv" \
    -DCMAKE_INSTALL_PREFIX="$venv" -DPython3_EXECUTABLE="$python" -DBUILD_TESTING=OFF &&
    cmake --build "$build" --parallel 2 --target install
} >"$build/log" 2>&1 || { tail -n 40 "$build/log"; exit 1; }
"$python" -c 'from rclpy.serialization import serialize_message as s; from tf2_msgs.msg import TFMessage as m; s(m())'
