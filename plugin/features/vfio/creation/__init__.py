"""Creates the virtual functions and vGPUs that a pool asks for with `create`, and removes them again."""
