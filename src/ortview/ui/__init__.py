"""The frontends. Each knows what it shows only as a `Subject`."""
