"""A robot that plans on a costmap and drives, with and without the pipeline."""
