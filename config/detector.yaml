# Copy this file, edit it and pass it as `params_file:=`. docs/reference.md lists every parameter.
/**/mirror_detector:
  ros__parameters:
    max_rate_hz: 20.0
    odom_frame: odom
    map_frame: map
    base_frame: base_link
    robot_height_m: 1.5
    keepout_padding_m: 0.25
