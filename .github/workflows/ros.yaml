name: ROS
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
defaults:
  run:
    shell: bash
env:
  ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
  ROS_LOCALHOST_ONLY: 1  # the same, on Humble
  ROS_DOMAIN_ID: 7

jobs:
  node:
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    runs-on: ubuntu-latest
    container:
      image: ros:${{ matrix.distro }}
      options: --shm-size=1g
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/mirror_perception
      - name: Install as the README says
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          apt-get update && rosdep update
          rosdep install --from-paths src --ignore-src -y
          python3 -m venv --system-site-packages ~/mirror_venv
          ~/mirror_venv/bin/pip install -r src/mirror_perception/requirements-robot.txt
          ~/mirror_venv/bin/python -m colcon build --packages-select mirror_perception
      - name: Launch
        run: |
          source install/setup.bash
          timeout -s INT 60 ros2 launch mirror_perception detector.launch.py camera:=realsense >launch.log 2>&1 || true
          cat launch.log && grep -q "no frames arrive" launch.log
      - name: Test
        working-directory: src/mirror_perception
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          apt-get install -y "ros-$ROS_DISTRO-cv-bridge" "ros-$ROS_DISTRO-sensor-msgs-py"
          ~/mirror_venv/bin/pip install -r requirements-robot.txt -e '.[simulation]' hypothesis pytest
          PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 ~/mirror_venv/bin/python -m pytest \
            test/test_{messages,node,ros_libraries,streams}.py

  everything:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: make test
