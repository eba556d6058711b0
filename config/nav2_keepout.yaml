# For Humble and Jazzy. Keeps the planner off confirmed mirrors at any distance.
# Run nav2_map_server's costmap_filter_info_server under a lifecycle manager.
global_costmap:
  global_costmap:
    ros__parameters:
      filters: [mirror_keepout]
      mirror_keepout:
        plugin: nav2_costmap_2d::KeepoutFilter
        enabled: true
        filter_info_topic: /mirror/keepout_info

costmap_filter_info_server:
  ros__parameters:
    type: 0
    filter_info_topic: /mirror/keepout_info
    mask_topic: /mirror/keepout
    base: 0.0
    multiplier: 1.0
