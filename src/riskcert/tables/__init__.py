"""From bytes and frames to named columns. Their roles are given in `readers`."""
