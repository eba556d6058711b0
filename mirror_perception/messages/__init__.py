"""ROS messages to and from numpy, for rclpy and rosbags objects alike."""
