# Each driver's topics under its default launch file, for `camera:=`.
none: {}
realsense:
  image: /camera/camera/color/image_raw
  camera_info: /camera/camera/color/camera_info
  depth: /camera/camera/depth/image_rect_raw
  depth_camera_info: /camera/camera/depth/camera_info
oak:
  image: /oak/rgb/image_raw
  camera_info: /oak/rgb/camera_info
  depth: /oak/stereo/image_raw
  depth_camera_info: /oak/stereo/camera_info
zed:
  image: /zed/zed_node/rgb/color/rect/image
  camera_info: /zed/zed_node/rgb/color/rect/camera_info
  depth: /zed/zed_node/depth/depth_registered
  depth_camera_info: /zed/zed_node/depth/camera_info
orbbec:
  image: /camera/color/image_raw
  camera_info: /camera/color/camera_info
  depth: /camera/depth/image_raw
  depth_camera_info: /camera/depth/camera_info
usb_cam:
  image: /image_raw
  camera_info: /camera_info
gazebo:
  image: /rgbd_camera/image
  camera_info: /rgbd_camera/camera_info
  depth: /rgbd_camera/depth_image
  depth_camera_info: /rgbd_camera/camera_info
