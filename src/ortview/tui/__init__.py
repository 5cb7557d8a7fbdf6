"""The terminal UI. `app`, `request` and `loading` import no polars, so progress shows at once."""
