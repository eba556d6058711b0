# For Humble and Jazzy. Merge into your Nav2 parameters, keeping your own plugins.
# The mirrors have a layer of their own: in a shared one, rays through the glass would erase them.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [voxel_layer, mirror_layer, inflation_layer]
      mirror_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        combination_method: 1
        footprint_clearing_enabled: false
        max_obstacle_height: 3.0
        observation_sources: walls withdrawn
        walls:
          topic: /mirror/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          max_obstacle_height: 3.0  # the default of 0.0 drops every point
          obstacle_max_range: 4.5
        withdrawn:
          topic: /mirror/clearing
          data_type: PointCloud2
          marking: false
          clearing: true
          max_obstacle_height: 3.0
          raytrace_max_range: 5.5

global_costmap:
  global_costmap:
    ros__parameters:
      plugins: [static_layer, obstacle_layer, mirror_layer, inflation_layer]
      mirror_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        combination_method: 1
        footprint_clearing_enabled: false
        max_obstacle_height: 3.0
        observation_sources: walls withdrawn
        walls:
          topic: /mirror/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          max_obstacle_height: 3.0
          obstacle_max_range: 4.5
        withdrawn:
          topic: /mirror/clearing
          data_type: PointCloud2
          marking: false
          clearing: true
          max_obstacle_height: 3.0
          raytrace_max_range: 5.5
