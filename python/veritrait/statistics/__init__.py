"""Small numerical methods on plain arrays, shared by the method packages."""
