"""Input messages to output messages, free of ROS. The node and `replay` both run on it."""
