"""What `devwarden free` prints and answers. The counts come from `cli.inventory`."""
