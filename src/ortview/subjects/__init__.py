"""The things that ortview can show. Every frontend knows them only as a `Subject`."""
