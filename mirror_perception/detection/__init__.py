"""From a colour frame to a mirror probability."""
