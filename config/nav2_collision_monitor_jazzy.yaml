# The robot stops when a source goes stale, which mirror/heartbeat does while the detector is blind.
# Merge into your own settings, keeping your polygons and sources.
collision_monitor:
  ros__parameters:
    source_timeout: 1.0
    polygons: [approach]
    approach:
      type: polygon
      action_type: approach
      footprint_topic: /local_costmap/published_footprint
      time_before_collision: 1.2
      simulation_time_step: 0.1
      min_points: 4
    observation_sources: [scan, mirrors, heartbeat]
    scan:
      type: scan
      topic: /scan  # raw, so that nothing is withheld from it
    mirrors:
      type: pointcloud
      topic: /mirror/obstacles
      min_height: 0.05
      max_height: 2.0  # the default of 0.5 misses a raised mirror
    heartbeat:
      type: pointcloud
      topic: /mirror/heartbeat
