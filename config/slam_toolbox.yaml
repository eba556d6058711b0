# Merge into your slam_toolbox parameters.
slam_toolbox:
  ros__parameters:
    scan_topic: /mirror/scan
